"""Which callers a rule is about."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase
from typing import Any

from agent_adapter import ToolContext

from ._facts import plain
from ._fields import Selection
from ._language.values import Partial
from ._spec import ToolRule

TeamOf = Callable[[ToolContext], str | Sequence[str]]


def team_from(key: str) -> TeamOf:
    """A caller's team, or list of teams: `ctx.extras[key]`, or else that claim of its principal.

    Args:
        key: The name in `ctx.extras`, and of the claim.
    """

    def team_of(ctx: ToolContext) -> str | Sequence[str]:
        claim = None if ctx.principal is None else ctx.principal.claims.get(key)
        found = next((one for one in (ctx.extras.get(key), claim) if _names_in(one)), "")
        return found if isinstance(found, str) else _names_in(found)

    return team_of


class _Membership:
    """A caller's teams, or its groups."""

    def __init__(self, source: TeamOf, mark: str) -> None:
        self._source, self._mark = source, mark

    def readings(self, ctx: ToolContext) -> list[list[str]]:
        """A parked call does not store `extras`, so the run remembers each that it has had."""
        if names := _names_in(self._source(ctx)):
            mark = self._mark + (names[0] if len(names) == 1 else "\n" + json.dumps(names))
            if mark not in ctx.run.marks:
                ctx.run.restore([mark], {})
            return [names]
        with ctx.run.lock:
            kept = sorted(m[len(self._mark) :] for m in ctx.run.marks if m.startswith(self._mark))
        return [json.loads(text) if text.startswith("\n[") else [text] for text in kept] or [[]]


class Callers:
    def __init__(self, team_of: TeamOf, team_key: str, groups_key: str) -> None:
        self.teams = _Membership(team_of, f"team:{team_key}:")
        self.groups = _Membership(team_from(groups_key), f"group:{groups_key}:")

    def team(self, ctx: ToolContext) -> str:
        """The one that the caller's spending and calls count for: its first."""
        only, *others = self.teams.readings(ctx)
        return only[0] if only and not others else ""

    def include(self, rule: Selection, ctx: ToolContext) -> bool:
        """Where there is doubt, a caller is included in any rule but an allowance."""
        is_allowance = isinstance(rule, ToolRule) and rule.allow is True
        for wanted, membership in ((rule.teams, self.teams), (rule.groups, self.groups)):
            if wanted is not None:
                found = (_has(wanted, names, is_allowance) for names in membership.readings(ctx))
                if not (all(found) if is_allowance else any(found)):
                    return False
        ids = (ctx.user_id, "" if ctx.principal is None else ctx.principal.id)
        return rule.users is None or _has(rule.users, filter(None, ids), is_allowance)

    def describe(self, ctx: ToolContext) -> dict[str, Any]:
        """The value of `caller()`."""
        principal = ctx.principal
        known: dict[str, Any] = {
            "user": ctx.user_id,
            "principal": "" if principal is None else principal.id,
            "thread": ctx.thread_id,
        }
        known["id"] = known["user"] or known["principal"]
        for name, membership in (("teams", self.teams), ("groups", self.groups)):
            first, *others = membership.readings(ctx)
            sure = [one for one in first if all(one in other for other in others)]
            known[name] = (
                Partial(sure, f"the caller's {name} changed in this run") if others else sure
            )
        return {name: value for name, value in known.items() if value != ""} | {
            "scopes": [] if principal is None else sorted(principal.scopes),
            "claims": {} if principal is None else plain(principal.claims),
        }


def is_for_everyone(rule: Selection) -> bool:
    return rule.teams is rule.users is rule.groups is None


def _has(globs: Sequence[str], names: Iterable[str], is_exact: bool) -> bool:
    if not is_exact:  # logins differ in the case that they give a mail address
        globs, names = [glob.casefold() for glob in globs], (name.casefold() for name in names)
    return any(name == glob or fnmatchcase(name, glob) for name in names for glob in globs)


def _names_in(claim: object) -> list[str]:
    listed = claim if isinstance(claim, list | tuple | set | frozenset) else [claim]
    names = [str(name) for name in listed if type(name) is int or (isinstance(name, str) and name)]
    return sorted(names) if isinstance(claim, set | frozenset) else names
