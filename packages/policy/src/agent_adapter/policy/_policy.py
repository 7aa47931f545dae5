"""A policy for one environment, as an executor enforces it."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from agent_adapter import Executor, RunLimits, ToolContext, ToolSpec, build_spec
from agent_adapter.authoring import printable, require_type
from agent_adapter.cache import digest
from agent_adapter.errors import AdapterError, PolicyDenied
from agent_adapter.exec import PolicyBase
from agent_adapter.hooks import ContentGuard, Rate, RateLimitHook, ToolInvocation
from agent_adapter.hooks.builtin.budgets import BudgetStore
from agent_adapter.schema import safe_name
from agent_adapter.tracing import EventType, emit, make_event

from . import _explaining, _resources
from ._callers import Callers, TeamOf, team_from
from ._environments import ENV_VAR, allows_by_default, environment_faults, holds_in
from ._errors import ConditionError, Fault, PolicyError
from ._explaining import Explanation
from ._hooks import SelectedGuard, budget_for, guard_for
from ._plans import Plan, selects
from ._spec import PolicySpec

T = TypeVar("T")
_log = logging.getLogger("agent_adapter.policy")
_MAX_PLANS = 20_000
_TRAITS = ("kinds", "tags", "effects")


class Policy(PolicyBase):
    """A checked policy for one environment; `load_policy` makes one, and has the arguments.

    Its budgets and rate limits are shared by all the executors that it is applied to.
    `base_dir` is where the paths in it start.
    """

    def __init__(
        self,
        spec: PolicySpec,
        *,
        env: str | None = None,
        source: str = "",
        allow_relax: bool = False,
        guards: Mapping[str, ContentGuard] | None = None,
        stores: Mapping[str, BudgetStore] | None = None,
        team_of: TeamOf | None = None,
        base_dir: Path | None = None,
    ) -> None:
        self.spec, self.source = require_type("spec", spec, PolicySpec), source
        self.env = (os.environ.get(ENV_VAR, "") if env is None else env).strip()
        self._callers = callers = Callers(team_of or team_from(spec.team_key), spec.team_key)
        self._rules = [rule for _, rule in self._section("rules")] + _resources.implied_rules(spec)
        self._by_default = allows_by_default(spec, self.env)
        self._plans: dict[str, Plan] = {}
        self._applied_to: Iterable[ToolSpec] = ()
        faults, folder = list(environment_faults(spec, self.env)), base_dir or Path()
        if spec.relax and not allow_relax:
            faults.append(
                Fault(("relax",), "the host does not accept this: it needs allow_relax=True")
            )
        self._guards = self._built(
            "guards",
            lambda r: SelectedGuard(r, guard_for(r, guards or {}, folder), callers),
            faults,
        )
        budgets = self._built(
            "budgets", lambda r: budget_for(r, stores or {}, folder, callers), faults
        )
        rates = self._built(
            "rate_limits", lambda r: RateLimitHook({r.kind: Rate(r.calls, r.per)}), faults
        )
        if faults:
            raise PolicyError.listing(source, faults)
        self.hooks = (*self._guards, *budgets, *rates)

    def apply(self, executor: Executor) -> Executor:
        """An executor like `executor`, under this policy too; `executor` itself is unchanged.

        Each rule that matches none of its tools is logged as a warning.
        """
        governed = require_type("executor", executor, Executor).derive(policy=self)
        self._applied_to = executor.registry
        for tool in executor.registry:
            _resources.limit_retention(self.spec, tool, self.source)
        for line in self.unmatched(executor.registry):
            _log.warning("policy %s", f"{self.source}: {line}" if self.source else line)
        content = digest(self.spec.model_dump(mode="json"))
        facts: dict[str, Any] = {"source": self.source, "env": self.env, "digest": content}
        emit(governed.sink, make_event(EventType.POLICY_APPLIED, **facts))
        return governed

    def unmatched(self, tools: Iterable[ToolSpec]) -> list[str]:
        """The rules that match none of `tools`, or read an argument that one of them lacks."""
        specs, found = list(tools), list[str]()
        for section in ("rules", "guards", "rate_limits"):
            find = _explaining.rate_misses if section == "rate_limits" else _explaining.misses
            for index, rule in self._section(section):
                found += map(printable, find(f"{section}[{index}]", rule, specs))
        return found

    def explain(self, tool: str | ToolSpec) -> Explanation:
        """The rules for a tool. A name is looked up in the registry of the latest `apply`."""
        known = tool if isinstance(tool, ToolSpec) else _named(tool, self._applied_to)
        spec = known or build_spec(
            lambda: None, name=safe_name(str(tool)), description="Known by its name alone."
        )
        plan = self._new_plan(spec)
        allowed, lines = plan.allowed, list(map(_explaining.rule_line, plan.rules))
        if known is None and self._rules:
            own = (rule for _, rule in self._section("rules"))
            by_name = [rule.model_copy(update=dict.fromkeys(_TRAITS)) for rule in own]
            if len(Plan(spec, by_name, self._by_default).rules) > len(plan.rules):
                lines.append("other rules depend on its kind, tags or effects: pass its ToolSpec")
                allowed = None
        lines.append(f"default: {'allow' if self._by_default else 'deny'}")
        if allowed is not False:
            lines += (_explaining.guard_line(g) for g in self._guards if selects(g.rule, spec))
            lines += self._caps(spec.kind)
        return Explanation(spec.name, self.env, allowed, tuple(lines))

    def describe(self) -> list[str]:
        """Everything that holds in this environment, a line each."""
        lines = [f"default: {'allow' if self._by_default else 'deny'}"]
        lines += (_explaining.rule_line(r) for r in self._rules if r is not _resources.SEARCH_PAIR)
        lines += map(_explaining.guard_line, self._guards)
        lines += _resources.sandbox_lines(self.spec)
        return [printable(line) for line in (*lines, *self._caps(None))]

    def settled(self, spec: ToolSpec, /) -> bool | None:
        plan = self._plan(spec)
        return None if plan.allowed and plan.confirms else plan.allowed

    def visible(self, spec: ToolSpec, ctx: ToolContext, /) -> bool:
        plan = self._plan(spec)
        return plan.allowed or not plan.refusal(self._callers, ctx)

    def denial(self, spec: ToolSpec, ctx: ToolContext, /) -> PolicyDenied:
        return PolicyDenied(self._plan(spec).refusal(self._callers, ctx), tool=spec.name)

    def check(self, inv: ToolInvocation, /) -> None:
        for rule, condition, is_for_everyone in self._plan(inv.spec).confirms:
            if not is_for_everyone and not self._callers.include(rule, inv.ctx):
                continue
            try:
                if condition is True:
                    inv.require_approval(rule.reason or "the policy asks for approval")
                elif condition.evaluate(inv.arguments):
                    inv.require_approval(rule.reason or f"the policy asks when {condition}")
            except ConditionError as error:
                inv.require_approval(f"the policy cannot tell whether {condition}: {error}")

    def limited(self, limits: RunLimits, /) -> RunLimits:
        if self.spec.limits is None or (wanted := self.spec.limits.max_calls) is None:
            return limits
        is_looser = limits.max_calls is not None and wanted > limits.max_calls
        if is_looser and "limits.max_calls" not in self.spec.relax:
            message = (
                f"{wanted} is looser than the executor's {limits.max_calls}: lower it, or list "
                "limits.max_calls under relax and load the policy with allow_relax=True"
            )
            raise PolicyError.listing(self.source, [Fault(("limits", "max_calls"), message)])
        return replace(limits, max_calls=wanted)

    def _plan(self, spec: ToolSpec) -> Plan:
        plan = self._plans.get(spec.name)
        if plan is None or plan.spec is not spec:
            if len(self._plans) >= _MAX_PLANS:
                self._plans.clear()
            _resources.limit_retention(self.spec, spec, self.source)
            plan = self._plans[spec.name] = self._new_plan(spec)
        return plan

    def _new_plan(self, spec: ToolSpec) -> Plan:
        rules = [*self._rules, *_resources.sandbox_denials(self.spec, spec)]
        return Plan(spec, rules, self._by_default)

    def _section(self, name: str) -> Iterator[tuple[int, Any]]:
        rules = enumerate(getattr(self.spec, name))
        return ((index, rule) for index, rule in rules if holds_in(rule.envs, self.env))

    def _built(self, section: str, build: Callable[[Any], T], faults: list[Fault]) -> list[T]:
        built = []
        for index, rule in self._section(section):
            try:
                built.append(build(rule))
            except AdapterError as error:
                faults.append(Fault((section, index), str(error)))
        return built

    def _caps(self, kind: str | None) -> Iterator[str]:
        yield from (_explaining.budget_line(rule) for _, rule in self._section("budgets"))
        rates = (rule for _, rule in self._section("rate_limits") if kind in (None, rule.kind))
        yield from map(_explaining.rate_line, rates)
        yield from _explaining.limit_lines(self.spec)


def _named(name: str, specs: Iterable[ToolSpec]) -> ToolSpec | None:
    return next((spec for spec in specs if name in (spec.name, spec.original_name)), None)
