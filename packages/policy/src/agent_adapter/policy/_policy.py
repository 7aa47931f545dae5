"""A policy for one environment, as an executor enforces it."""

from __future__ import annotations

import logging
import operator
import os
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from agent_adapter import Executor, Principal, RunLimits, ToolContext, ToolSpec
from agent_adapter.authoring import printable, require_type
from agent_adapter.cache import digest
from agent_adapter.errors import AdapterError, PolicyDenied
from agent_adapter.exec import PolicyBase
from agent_adapter.hooks import ToolInvocation
from agent_adapter.schema import safe_name
from agent_adapter.tracing import EventType, emit, make_event

from . import _enforcing, _explaining, _mistakes, _resources
from ._callers import Callers, TeamOf, team_from
from ._cases import CallCase, World
from ._environments import ENV_VAR, allows_by_default, environment_faults, holds_in
from ._errors import Fault, LineOf, PolicyError
from ._facts import Fact, Facts
from ._history.sealed import Shelf
from ._history.series import series_of
from ._hooks import SelectedGuard, budget_for, guard_for, rate_for
from ._plans import DEFAULT, Plan, Rule, selects
from ._spec import PolicySpec, ToolRule
from ._verdicts import Verdict

if TYPE_CHECKING:
    from agent_adapter.hooks import ContentGuard
    from agent_adapter.hooks.builtin.budgets import BudgetStore

    from ._reports import Explanation

T = TypeVar("T")
_NEAR = 0.9
_log = logging.getLogger("agent_adapter.policy")
_MAX_PLANS = 20_000
_TRAITS = ("kinds", "tags", "effects")


class Policy(PolicyBase):
    """A checked policy for one environment. `load_policy` makes one.

    Its budgets and rate limits are shared by all the executors that it is applied to.

    Args:
        spec: What the file says.
        env: The environment whose rules hold.
        source: The file's name, for errors.
        allow_relax: Whether the policy may loosen what it lists under `relax`.
        guards: Guards of your own that the file names.
        stores: Budget stores that the file names.
        team_of: Gives a caller's team from the context.
        base_dir: Where the paths in the policy start.
        facts: Functions that conditions can call, by name.
        clock: Gives the time for `now()` and `calls()`, in seconds since 1970.
        line_of: Gives the line in the file for a path of keys.
    """

    needs_loop = False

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
        facts: Mapping[str, Fact] | None = None,
        clock: Callable[[], float] = time.time,
        line_of: LineOf | None = None,
    ) -> None:
        self.spec, self.source = require_type("spec", spec, PolicySpec), source
        self.env = (os.environ.get(ENV_VAR, "") if env is None else env).strip()
        self._line_of, self._is_shadow = line_of, spec.mode == "shadow"
        self._by_default = allows_by_default(spec, self.env)
        self._rules = [
            Rule(rule, rule.name or f"rules[{index}]", (rule.mode or spec.mode) == "shadow")
            for index, rule in self._section("rules")
        ]
        conditions = [(c, rule) for rule in self._rules for c in rule.conditions]
        self._rules += self._implied(_resources.implied_rules(spec))
        self.checks_again = any(condition.functions for condition, _ in conditions)
        callers = Callers(team_of or team_from(spec.team_key), spec.team_key, spec.groups_key)
        self._world = World(
            callers,
            Facts(require_type("facts", facts or {}, Mapping), spec.facts, spec.fact_timeout_s),
            clock,
            folder := base_dir or Path(),
            {node: use for condition, _ in conditions for node, use in condition.uses.items()},
            series_of((use, not r.is_shadow) for c, r in conditions for use in c.uses.values()),
        )
        self._plans: dict[str, Plan] = {}
        self._met: list[ToolSpec] = []
        self._expected: dict[str, ToolSpec] = {}
        self._has_warned = False
        faults = [*environment_faults(spec, self.env), *self._world.facts.faults()]
        faults += _mistakes.own_faults(spec, self._world.facts.signatures({}))
        if spec.relax and not allow_relax:
            faults.append(
                Fault(("relax",), "the host does not accept this: it needs allow_relax=True")
            )
        self._guards = self._built(
            "guards",
            lambda r: SelectedGuard(
                self._softened(r, action="flag"), guard_for(r, guards or {}, folder), callers
            ),
            faults,
        )
        budgets = self._built(
            "budgets",
            lambda r: budget_for(
                self._softened(r, on_exceed="warn"), stores or {}, folder, callers
            ),
            faults,
        )
        rates = self._built("rate_limits", rate_for, faults)
        if faults:
            raise PolicyError.listing(source, faults)
        self.hooks = (*self._guards, *budgets, *(() if self._is_shadow else rates))

    def apply(self, executor: Executor) -> Executor:
        """An executor like `executor`, under this policy too; `executor` itself is unchanged.

        Args:
            executor: The executor to start from. It is not changed.

        Raises:
            PolicyError: A rule does not fit the executor's tools; see `meet`.
        """
        governed = require_type("executor", executor, Executor).derive(policy=self)
        for tool in executor.registry:
            _resources.limit_retention(self.spec, tool, self.source)
        content = digest(self.spec.model_dump(mode="json"))
        source = self.source or "inline"
        facts: dict[str, Any] = {"source": source, "env": self.env, "digest": content}
        emit(governed.sink, make_event(EventType.POLICY_APPLIED, **facts))
        return governed

    def meet(self, tools: Iterable[ToolSpec], /) -> None:
        """Refuse the policy unless each of its rules fits `tools`, and the tools inside them.

        An executor calls it with its registry. With no tools there is nothing to check yet.
        """
        specs = _with_inner(tools)
        if not specs or (len(specs) == len(self._met) and all(map(operator.is_, specs, self._met))):
            return
        if faults := list(self._misfits(specs)):
            raise PolicyError.listing(self.source, faults, self._line_of)
        self._met = specs
        self._world.facts.tools |= _by_name(specs)

    def expect(self, spec: ToolSpec, /) -> None:
        """Learn of a governed tool. The first call logs the rules that match no such tool."""
        if len(self._expected) < _MAX_PLANS:
            self._expected[spec.name] = spec

    def meet_callers(self, principals: Iterable[Principal], /) -> None:
        """For a host that knows all its callers: refuse a team, group or user that none is in.

        Args:
            principals: Every caller that there is.
        """
        known, callers = list(principals), self._world.callers
        faults = [
            fault
            for section in ("rules", "guards")
            for index, rule in self._section(section)
            for fault in _mistakes.caller_faults((section, index), rule, known, callers)
        ]
        if faults:
            raise PolicyError.listing(self.source, faults, self._line_of)

    def unmatched(self, tools: Iterable[ToolSpec]) -> list[str]:
        """What `meet` would refuse the policy for.

        Args:
            tools: The tools that the policy is for.
        """
        faults = list(self._misfits(_with_inner(tools)))
        return list(PolicyError.listing(self.source, faults, self._line_of).problems)

    def rule_names(self) -> list[str]:
        """Those of the file's rules in this environment. One with no `name` goes by its place."""
        return [rule.name or f"rules[{index}]" for index, rule in self._section("rules")]

    def on_trial(
        self, *, facts: Mapping[str, Fact] | None = None, clock: Callable[[], float] = time.time
    ) -> Policy:
        """A copy to `decide` with: it has no past, and these facts in place of its own.

        Args:
            facts: Functions that conditions can call, by name.
            clock: Gives the time for `now()` and `calls()`, in seconds since 1970.
        """
        trial, world = copy(self), self._world
        trial._world = replace(  # noqa: SLF001
            world, facts=world.facts.standing_in(facts or {}), clock=clock, shelf=Shelf()
        )
        return trial

    async def decide(
        self,
        spec: ToolSpec,
        arguments: Mapping[str, Any],
        ctx: ToolContext,
        *,
        validate: bool = True,
    ) -> Verdict:
        """The verdict on a call, with what each rule made of it. Nothing runs, and nothing is kept.

        Args:
            spec: The tool.
            arguments: The call's arguments, as JSON data.
            ctx: The run and the caller.
            validate: Whether to check the arguments against the tool first.

        Raises:
            ToolArgsInvalid: The arguments do not fit the tool, and `validate` is on.
        """
        from . import _trials

        given = spec.bind(arguments).json if validate else arguments
        return await _trials.decide(self._world, self._plan(spec), given, ctx)

    async def remember(
        self,
        spec: ToolSpec,
        arguments: Mapping[str, Any],
        ctx: ToolContext,
        result: Any = ...,
        *,
        validate: bool = True,
    ) -> None:
        """Add a call to `calls()` as one that just succeeded, without judging or running it.

        Args:
            spec: The tool.
            arguments: The call's arguments, as JSON data.
            ctx: The run and the caller.
            result: What the call gave, for conditions that read it.
            validate: Whether to check the arguments against the tool first.
        """
        from . import _trials

        given = spec.bind(arguments).json if validate else arguments
        await _trials.remember(self._world, self._plan(spec), given, ctx, result)

    def explain(self, tool: str | ToolSpec) -> Explanation:
        """The rules for a tool. A name is looked up in the registry that it last met.

        Args:
            tool: The tool, or its name.
        """
        from agent_adapter import build_spec

        from ._reports import Explanation

        known = tool if isinstance(tool, ToolSpec) else _by_name(self._met).get(tool)
        spec = known or build_spec(
            lambda: None, name=safe_name(str(tool)), description="Known by its name alone."
        )
        plan = self._new_plan(spec)
        allowed, lines = plan.enforced.allowed, [_explaining.rule_line(r.given) for r in plan.rules]
        if known is None and self._rules:
            own = (rule for _, rule in self._section("rules"))
            by_name = [Rule(rule.model_copy(update=dict.fromkeys(_TRAITS)), "") for rule in own]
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
        lines += ["mode: shadow"] * self._is_shadow
        lines += (f"fact {name}: tool {tool}" for name, tool in self.spec.facts.items())
        given = (rule.given for rule in self._rules if rule.given is not _resources.SEARCH_PAIR)
        lines += map(_explaining.rule_line, given)
        lines += map(_explaining.guard_line, self._guards)
        lines += _resources.sandbox_lines(self.spec)
        return [printable(line) for line in (*lines, *self._caps(None))]

    def settled(self, spec: ToolSpec, /) -> bool | None:
        return self._plan(spec).settled

    def may_hide(self, spec: ToolSpec, /) -> bool:
        is_own = getattr(self.visible, "__func__", None) is Policy.visible
        return not (is_own and self._plan(spec).enforced.hides_from_nobody)

    def visible(self, spec: ToolSpec, ctx: ToolContext, /) -> bool:
        rules = self._plan(spec).enforced
        return rules.hides_from_nobody or rules.refusal(self._world.callers, ctx) is None

    def denial(self, spec: ToolSpec, ctx: ToolContext, /) -> PolicyDenied:
        verdict = self._plan(spec).enforced.refusal(self._world.callers, ctx)
        return super().denial(spec, ctx) if verdict is None else _enforcing.denial(verdict, spec)

    def check(self, inv: ToolInvocation, /) -> Awaitable[None] | None:
        plan = self._plan(inv.spec)
        if plan.may_wait:
            return _enforcing.check(self._world, plan, inv)
        ctx, arguments = inv.ctx, plan.typed(inv.arguments) if plan.has_decimals else inv.arguments
        verdict = plan.judge(CallCase(self._world, arguments, ctx))
        # An allowance leaves nothing to do but to tell the sinks, and a hub may have none.
        is_plain = verdict is plan.enforced.allowance
        if not is_plain or (verdict.rule != DEFAULT and getattr(ctx.sink, "sinks", True)):
            _enforcing.enforce(verdict, inv)
        return None

    def hand_over(self, inv: ToolInvocation, notes: dict[str, Any], /) -> None:
        _enforcing.hand_over(self._world, inv, notes)

    def take_over(self, inv: ToolInvocation, notes: dict[str, Any], /) -> None:
        _enforcing.take_over(self._world, inv, notes)

    def limited(self, limits: RunLimits, /) -> RunLimits:
        wanted = None if self.spec.limits is None or self._is_shadow else self.spec.limits.max_calls
        if wanted is None:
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
            self._refuse_near_miss(spec)
            if self._expected and not (self._met or self._has_warned):
                self._warn_of_unmatched([*self._expected.values(), spec])
            plan = self._plans[spec.name] = self._new_plan(spec)
        return plan

    def _new_plan(self, spec: ToolSpec) -> Plan:
        rules = [*self._rules, *self._implied(_resources.sandbox_denials(self.spec, spec))]
        series = dict.fromkeys(self._world.series.values())
        return Plan(spec, rules, self._by_default, self._is_shadow, series)

    def _implied(self, rules: Iterable[ToolRule]) -> list[Rule]:
        return [Rule(rule, (rule.kinds or rule.tags or [""])[0], self._is_shadow) for rule in rules]

    def _softened(self, rule: Any, **in_shadow: str) -> Any:
        return rule.model_copy(update=in_shadow) if self._is_shadow else rule

    def _misfits(self, specs: list[ToolSpec]) -> Iterator[Fault]:
        facts, tools = self._world.facts, _by_name(specs)
        yield from facts.tool_faults(tools)
        known = _mistakes.Known(facts.signatures(tools), specs)
        for section in ("rules", "guards"):
            for index, rule in self._section(section):
                yield from _mistakes.selection_faults((section, index), rule, specs)
                if isinstance(rule, ToolRule):
                    yield from _mistakes.condition_faults((section, index), rule, known)
        for index, rule in self._section("rate_limits"):
            yield from _mistakes.rate_faults(("rate_limits", index), rule, specs)
        for spec in specs if self._world.series else ():
            plan = self._new_plan(spec)
            uses = (use for rule in plan.rules for c in rule.conditions for use in c.uses.values())
            series = [*(self._world.series[use] for use in uses), *(one for one, _ in plan.kept_in)]
            yield from _mistakes.series_faults(spec, series)

    def _refuse_near_miss(self, spec: ToolSpec) -> None:
        """Where tools come one by one, only a name that is nearly a rule's shows a misspelling."""
        if self._met:
            return
        from difflib import SequenceMatcher

        for index, rule in self._section("rules"):
            for position, name in enumerate(() if rule.optional else rule.tools):
                is_near = SequenceMatcher(None, name.lower(), spec.name.lower()).ratio() >= _NEAR
                if (
                    is_near
                    and name not in self._plans
                    and name not in self._expected
                    and not selects(rule, spec)
                    and name != spec.name
                    and "*" not in name
                ):
                    fix = f"did you mean {spec.name!r}? If not, add optional: true"
                    fault = Fault(
                        ("rules", index, "tools", position), f"no tool {name!r} has been met; {fix}"
                    )
                    raise PolicyError.listing(self.source, [fault], self._line_of)

    def _warn_of_unmatched(self, specs: list[ToolSpec]) -> None:
        """Not a refusal: the tool may be another agent's, or one that this agent gets later."""
        self._has_warned, name = True, self.source or "a policy"
        faults = [
            fault
            for section in ("rules", "guards")
            for index, rule in self._section(section)
            for fault in _mistakes.selection_faults((section, index), rule, specs)
        ]
        for problem in PolicyError.listing(self.source, faults, self._line_of).problems:
            _log.warning("a rule of %s governs nothing so far: %s", name, problem)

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


def _by_name(specs: Iterable[ToolSpec]) -> dict[str, ToolSpec]:
    return {name: spec for spec in specs for name in (spec.original_name, spec.name) if name}


def _with_inner(tools: Iterable[ToolSpec]) -> list[ToolSpec]:
    """`tools`, and those of the agents and searches among them."""
    found, seen = list(tools), set[int]()
    for spec in found:
        if (
            spec.inner is not None
            and spec.inner.tools is not None
            and id(spec.inner.tools) not in seen
        ):
            seen.add(id(spec.inner.tools))
            found += spec.inner.tools
    return found
