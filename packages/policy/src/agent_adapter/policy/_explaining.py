"""A policy's rules in words."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ._fields import Selection
from ._hooks import SelectedGuard
from ._spec import PolicySpec, ToolRule

if TYPE_CHECKING:
    from ._sections import BudgetRule, RateRule


def selection(rule: Selection) -> str:
    narrowed = (
        f"{key} {', '.join(values)}"
        for key in ("kinds", "tags", "effects", "teams", "groups", "users")
        if (values := getattr(rule, key))
    )
    return "; ".join([", ".join(rule.tools), *narrowed])


def rule_line(rule: ToolRule) -> str:
    does = {True: ["allow"], False: ["deny"], None: []}[rule.allow]
    if rule.confirm is not None:
        does.append("ask for approval" + ("" if rule.confirm is True else f" when {rule.confirm}"))
    if (who := rule.approvers) is not None:
        does[-1] += f" from {who.rule()}"
    what = " and ".join(does) + f", if {rule.when}" * bool(rule.when)
    name = f"{rule.name}: " * bool(rule.name) + "in shadow, " * (rule.mode == "shadow")
    return f"{name}{what} ({selection(rule)})" + f": {rule.reason}" * bool(rule.reason)


def guard_line(hook: SelectedGuard) -> str:
    guard, stages = hook.guard, ", ".join(sorted(hook.guard.stages))
    return f"guard {hook.rule.guard}: {guard.action} on {stages} ({selection(hook.rule)})"


def budget_line(rule: BudgetRule) -> str:
    unit = f"{rule.scope} and {rule.per}" if rule.per else rule.scope
    return f"budget {rule.name!r}: {rule.on_exceed} at ${rule.max_usd:g} per {unit}"


def rate_line(rule: RateRule) -> str:
    return f"rate limit: {rule.calls} {rule.kind} calls in {rule.per:g} s"


def limit_lines(spec: PolicySpec) -> Iterator[str]:
    if spec.limits is not None and spec.limits.max_calls is not None:
        yield f"limit: {spec.limits.max_calls} calls in a run"
    if spec.memory is not None and spec.memory.retention_days is not None:
        yield f"limit: memories are kept for {spec.memory.retention_days:g} days"
