"""The rules that concern one tool, worked out once, and their verdict on a call."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from agent_adapter import ToolContext, ToolSpec

from ._callers import Callers, is_for_everyone
from ._cases import CallCase
from ._conditions import Condition
from ._fields import Selection
from ._history.series import Series
from ._language.functions import BUILT_IN
from ._language.types import decimals_in, of_schema
from ._language.values import Undecided
from ._spec import ToolRule
from ._verdicts import Ask, Verdict

DEFAULT = "default"
NO_RULE_ALLOWS = "the policy denies what no rule allows"
_BY_DEFAULT = Verdict("allow", DEFAULT)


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


class Rule(NamedTuple):
    """A rule of the file, or one that a section implies."""

    given: ToolRule
    label: str
    is_shadow: bool = False

    @property
    def conditions(self) -> tuple[Condition, ...]:
        return tuple(c for c in (self.given.when, self.given.confirm) if isinstance(c, Condition))


def holds(
    conditions: Sequence[Condition], case: CallCase, *, explains: bool = False
) -> bool | Undecided:
    doubt: bool | Undecided = True
    for condition in conditions:
        case.steps = 0
        try:
            if not (condition.explain if explains else condition.decide)(case):
                return False
        except Undecided as error:
            doubt = error if doubt is True else doubt
    return doubt


class Rules:
    """Some rules for one tool. A denial wins, then an allowance, then the default."""

    def __init__(self, rules: Sequence[Rule], by_default: bool) -> None:
        def prepared(rule: Rule, conditions: Sequence[Condition]) -> Any:
            return rule, is_for_everyone(rule.given), conditions

        def when(rule: Rule) -> Sequence[Condition]:
            return () if rule.given.when is None else (rule.given.when,)

        self._denials = [prepared(rule, when(rule)) for rule in rules if rule.given.allow is False]
        self._confirms = [prepared(rule, rule.conditions) for rule in rules if rule.given.confirm]
        allows = [prepared(rule, when(rule)) for rule in rules if rule.given.allow]
        always = next(
            (rule for rule, is_general, tests in allows if is_general and not tests), None
        )
        self._allows = None if by_default or always else allows
        self.allowance = _BY_DEFAULT if always is None else Verdict("allow", always.label)
        self.allowed: bool | None = None
        """None when it depends on the caller or the call."""
        if self._allows == [] or any(general and not tests for _, general, tests in self._denials):
            self.allowed = False
        elif self._allows is None and not self._denials:
            self.allowed = True
        is_open = self._allows is None or any(is_general for _, is_general, _ in self._allows)
        self.hides_from_nobody = is_open and all(tests for _, _, tests in self._denials)
        # For most calls no rule's condition holds, and that needs no look at the rules.
        tested = [tests for _, _, tests in (*self._denials, *self._confirms)]
        is_simple = all(tests and not tests[-1].functions for tests in tested)
        is_simple = is_simple and self._allows is None
        self._triggers = [tests[-1].decide for tests in tested] if is_simple else None
        self.is_settled = self.allowed is False or (self.allowed is True and not self._confirms)

    def refusal(self, callers: Callers, ctx: ToolContext) -> Verdict | None:
        """The denial of every call that this caller could make, if there is one."""
        for rule, _, tests in self._denials:
            if not tests and callers.include(rule.given, ctx):
                return _denial(rule, True)
        if self._allows is None or any(callers.include(r.given, ctx) for r, *_ in self._allows):
            return None
        return Verdict("deny", DEFAULT, NO_RULE_ALLOWS)

    def judge(self, case: CallCase) -> Verdict:
        if self._triggers is not None:
            try:
                for trigger in self._triggers:
                    if trigger(case):
                        break
                else:
                    return self.allowance
            except Undecided:
                pass
        return self._weigh(case)

    def _weigh(self, case: CallCase) -> Verdict:
        callers, ctx, verdict, doubtful = case.world.callers, case.ctx, self.allowance, None
        for rule, is_general, tests in self._denials:
            if (is_general or callers.include(rule.given, ctx)) and (answer := holds(tests, case)):
                if answer is True:  # a sure reason tells a model more than a doubt does
                    return _denial(rule, answer)
                doubtful = doubtful or _denial(rule, answer)
        if doubtful is not None:
            return doubtful
        if self._allows is not None and (verdict := self._allowed(case)).decision == "deny":
            return verdict
        asks: tuple[Ask, ...] = ()
        for rule, is_general, tests in self._confirms:
            if (is_general or callers.include(rule.given, ctx)) and (answer := holds(tests, case)):
                who = rule.given.approvers
                asks += (Ask(rule.label, _question(rule, answer), who and who.rule()),)
        return Verdict("confirm", *asks[0][:2], asks) if asks else verdict

    def _allowed(self, case: CallCase) -> Verdict:
        unmet, is_passing = [], False
        for rule, is_general, tests in self._allows or ():
            if is_general or case.world.callers.include(rule.given, case.ctx):
                if (answer := holds(tests, case)) is True:
                    return Verdict("allow", rule.label)
                why = rule.given.reason or f"it is allowed only when {rule.given.when}"
                unmet.append((rule.label, why + (f" (undecided: {answer})" if answer else "")))
                is_passing |= isinstance(answer, Undecided) and answer.is_passing
        label = unmet[0][0] if unmet else DEFAULT
        reason = "; or ".join(why for _, why in unmet) or NO_RULE_ALLOWS
        return Verdict("deny", label, reason, is_passing=is_passing)


class Plan:
    def __init__(
        self,
        spec: ToolSpec,
        rules: Iterable[Rule],
        by_default: bool,
        is_shadow: bool = False,
        series: Iterable[Series] = (),
    ) -> None:
        self.spec = spec
        self.rules = [rule for rule in rules if selects(rule.given, spec)]
        enforced = [rule for rule in self.rules if not rule.is_shadow]
        self.enforced = Rules(enforced, by_default or is_shadow)
        has_shadow = len(enforced) < len(self.rules) or (is_shadow and not by_default)
        self.with_shadow = Rules(self.rules, by_default) if has_shadow else None
        self.kept_in = [(one, reads) for one in series if (reads := one.reads_of(spec)) is not None]
        """The series that its calls are added to, with what is kept of them."""
        called = {name for rule in self.rules for c in rule.conditions for name in c.functions}
        self.reads_past = "calls" in called
        self.may_wait = bool(self.kept_in or self.reads_past or called - BUILT_IN)
        has_conditions = self.kept_in or any(rule.conditions for rule in self.rules)
        self._decimals = decimals_in(of_schema(spec.parameters)) if has_conditions else None
        self.has_decimals = self._decimals is not None
        self.judge = self._with_its_shadow if has_shadow else self.enforced.judge

    @property
    def settled(self) -> bool | None:
        if self.enforced.allowed is False:
            return False
        is_plain = self.enforced.is_settled and self.with_shadow is None and not self.kept_in
        return True if is_plain else None

    def typed(self, arguments: Mapping[str, Any]) -> Mapping[str, Any]:
        return arguments if self._decimals is None else self._decimals(arguments)

    def judge_either_way(self, case: CallCase) -> Verdict:
        """The stricter verdict of two: if the calls that are running succeed, and if they fail."""
        case.counts_running = True
        verdict = self.judge(case)
        if not case.has_seen_running or verdict.decision == "deny":
            return verdict
        case.counts_running = False
        other = self.judge(case)
        if other.decision == "deny" or (other.asks and not verdict.asks):
            return other
        return replace(verdict, asks=verdict.asks + other.asks)

    def _with_its_shadow(self, case: CallCase) -> Verdict:
        assert self.with_shadow is not None
        verdict, shadow = self.enforced.judge(case), self.with_shadow.judge(case)
        return verdict if shadow.decision == verdict.decision else replace(verdict, shadow=shadow)


def _denial(rule: Rule, answer: bool | Undecided) -> Verdict:
    when = rule.given.when
    reason = rule.given.reason or (
        f"it is denied when {when}" if when else "a rule of the policy denies it"
    )
    if not isinstance(answer, Undecided):
        return Verdict("deny", rule.label, reason)
    return Verdict(
        "deny", rule.label, f"{reason} (undecided: {answer})", is_passing=answer.is_passing
    )


def _question(rule: Rule, answer: bool | Undecided) -> str:
    tests = " and ".join(map(str, rule.conditions))
    if isinstance(answer, Undecided):
        return "; ".join(
            filter(None, [rule.given.reason, f"the policy cannot tell whether {tests}: {answer}"])
        )
    return rule.given.reason or (
        f"the policy asks when {tests}" if tests else "the policy asks for approval"
    )
