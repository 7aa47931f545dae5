"""Which callers a rule is about."""

from __future__ import annotations

from collections.abc import Callable

from agent_adapter import ToolContext

from ._spec import Selection

TeamOf = Callable[[ToolContext], str]


def team_from(key: str) -> TeamOf:
    """A caller's team is `ctx.extras[key]`, or else that claim of its principal, or else empty."""

    def team_of(ctx: ToolContext) -> str:
        claim = None if ctx.principal is None else ctx.principal.claims.get(key)
        return next((team for team in (ctx.extras.get(key), claim) if isinstance(team, str)), "")

    return team_of


class Callers:
    def __init__(self, team_of: TeamOf, key: str) -> None:
        self._team_of, self._mark = team_of, f"team:{key}:"

    def team(self, ctx: ToolContext) -> str:
        """A parked call does not store `extras`, so the run remembers the team for its resume."""
        if team := self._team_of(ctx):
            if self._mark + team not in ctx.run.marks:
                ctx.run.restore([self._mark + team], {})
            return team
        with ctx.run.lock:
            marks = [mark for mark in ctx.run.marks if mark.startswith(self._mark)]
        return marks[0].removeprefix(self._mark) if len(marks) == 1 else ""

    def include(self, rule: Selection, ctx: ToolContext) -> bool:
        if rule.teams is not None and self.team(ctx) not in rule.teams:
            return False
        if rule.users is None or ctx.user_id in rule.users:
            return True
        return ctx.principal is not None and ctx.principal.id in rule.users


def is_for_everyone(rule: Selection) -> bool:
    return rule.teams is None and rule.users is None
