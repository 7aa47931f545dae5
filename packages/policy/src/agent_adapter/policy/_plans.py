"""The rules that concern one tool, worked out once."""

from __future__ import annotations

from collections.abc import Iterable
from fnmatch import fnmatchcase

from agent_adapter import ToolContext, ToolSpec

from ._callers import Callers, is_for_everyone
from ._spec import Selection, ToolRule

NO_RULE_ALLOWS = "the policy denies what no rule allows"


def selects(rule: Selection, spec: ToolSpec) -> bool:
    names = filter(None, (spec.name, spec.original_name))
    return (
        any(fnmatchcase(name, glob) for name in names for glob in rule.tools)
        and (rule.kinds is None or spec.kind in rule.kinds)
        and (rule.tags is None or not spec.tags.isdisjoint(rule.tags))
        and (rule.effects is None or (spec.effects or "unknown") in rule.effects)
    )


def selects_every_tool(rule: Selection) -> bool:
    return "*" in rule.tools and rule.kinds is rule.tags is rule.effects is None


class Plan:
    __slots__ = ("_allows", "_denials", "allowed", "confirms", "rules", "spec")

    def __init__(self, spec: ToolSpec, rules: Iterable[ToolRule], by_default: bool) -> None:
        self.spec = spec
        self.rules = [rule for rule in rules if selects(rule, spec)]
        self.confirms = [(r, r.confirm, is_for_everyone(r)) for r in self.rules if r.confirm]
        self._denials = [rule for rule in self.rules if rule.allow is False]
        allows = [rule for rule in self.rules if rule.allow]
        self._allows = None if by_default or any(map(is_for_everyone, allows)) else allows
        self.allowed: bool | None = None
        """None when it depends on the caller."""
        if self._allows == [] or any(map(is_for_everyone, self._denials)):
            self.allowed = False
        elif self._allows is None and not self._denials:
            self.allowed = True

    def refusal(self, callers: Callers, ctx: ToolContext) -> str:
        """Why this caller may not use the tool; empty if it may."""
        for rule in self._denials:
            if callers.include(rule, ctx):
                return rule.reason or "a rule of the policy denies it"
        if self._allows is None or any(callers.include(rule, ctx) for rule in self._allows):
            return ""
        return NO_RULE_ALLOWS
