"""A policy's rules in words, and those that miss their mark."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from agent_adapter import ToolSpec
from agent_adapter.authoring import printable, suggestion

from ._conditions import Condition
from ._hooks import SelectedGuard
from ._plans import selects, selects_every_tool
from ._spec import BudgetRule, PolicySpec, RateRule, Selection, ToolRule


@dataclass(frozen=True, slots=True)
class Explanation:
    """The rules for one tool; `allowed` is None when that depends on who calls, or on the tool."""

    tool: str
    env: str
    allowed: bool | None
    lines: tuple[str, ...]

    def __str__(self) -> str:
        verdict = {True: "allowed", False: "denied", None: "depends"}[self.allowed]
        title = f"{self.tool}{f' in {self.env}' if self.env else ''}: {verdict}"
        return "\n".join(map(printable, [title, *(f"  {line}" for line in self.lines)]))


def _selection(rule: Selection) -> str:
    narrowed = (
        f"{key} {', '.join(values)}"
        for key in ("kinds", "tags", "effects", "teams", "users")
        if (values := getattr(rule, key))
    )
    return "; ".join([", ".join(rule.tools), *narrowed])


def rule_line(rule: ToolRule) -> str:
    does = {True: ["allow"], False: ["deny"], None: []}[rule.allow]
    if rule.confirm is not None:
        does.append("ask for approval" + ("" if rule.confirm is True else f" when {rule.confirm}"))
    return f"{' and '.join(does)} ({_selection(rule)})" + f": {rule.reason}" * bool(rule.reason)


def guard_line(hook: SelectedGuard) -> str:
    guard, stages = hook.guard, ", ".join(sorted(hook.guard.stages))
    return f"guard {hook.rule.guard}: {guard.action} on {stages} ({_selection(hook.rule)})"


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


def misses(place: str, rule: Selection, specs: Sequence[ToolSpec]) -> Iterator[str]:
    """What in `rule` matches none of these tools."""
    chosen = [spec for spec in specs if selects(rule, spec)]
    for glob in () if selects_every_tool(rule) else rule.tools:
        alone = rule.model_copy(update={"tools": [glob]})
        if not any(selects(alone, spec) for spec in chosen):
            hint = suggestion(glob, {spec.name for spec in specs} - {glob})
            yield f"{place} matches no tool with {_selection(alone)}{hint}"
    if isinstance(rule, ToolRule) and isinstance(rule.confirm, Condition):
        for spec in chosen:
            known = spec.parameters.get("properties", {})
            for name in sorted(rule.confirm.names.difference(known)):
                yield (
                    f"{place} reads {name!r}, which tool {spec.name!r} does not have, so it asks "
                    f"for approval whenever that matters{suggestion(name, known)}"
                )


def rate_misses(place: str, rule: RateRule, specs: Sequence[ToolSpec]) -> Iterator[str]:
    kinds = set(chain(["llm"], (spec.kind for spec in specs)))
    if rule.kind not in kinds:
        yield f"{place} matches no tool with kind {rule.kind}{suggestion(rule.kind, kinds)}"
