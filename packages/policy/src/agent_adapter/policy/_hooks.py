"""The hooks that a policy's guards, budgets and rate limits stand for.

Each is imported when a rule needs it, since a coding agent's hook loads a policy for every call.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import agent_adapter as aa
from agent_adapter import hooks
from agent_adapter.authoring import suggestion
from agent_adapter.errors import CallerIncomplete, ConfigError
from agent_adapter.hooks import Hook, ToolInvocation, hook_name

from ._callers import Callers
from ._plans import selects, selects_every_tool

if TYPE_CHECKING:
    from agent_adapter import LLMResponse
    from agent_adapter.hooks import BudgetHook, ContentGuard, LLMInvocation
    from agent_adapter.hooks.builtin.budgets import BudgetStore

    from ._sections import BudgetRule, GuardRule, RateRule

GUARDS = "agent_adapter.guards"
_TOOL_STAGES = frozenset({"args", "result"})
_SQLITE = "sqlite:///"


def _pii(entities: list[str] | None = None) -> ContentGuard:
    return hooks.PIIGuard() if entities is None else hooks.PIIGuard(kinds=entities)


def _blocklist(entities: list[str]) -> ContentGuard:
    return hooks.BlocklistGuard(entities)


_BUILT_IN: dict[str, Callable[..., ContentGuard]] = {"pii": _pii, "blocklist": _blocklist}


class SelectedGuard(Hook):
    """A guard, for the tools and callers of its rule."""

    def __init__(self, rule: GuardRule, guard: ContentGuard, callers: Callers) -> None:
        stages = frozenset(rule.on or guard.stages)
        if rule.on is None and not selects_every_tool(rule):
            stages &= _TOOL_STAGES
        self.guard = guard.with_options(on=stages, action=rule.action)
        self.rule, self._callers = rule, callers
        self.name, self.screens_replies = hook_name(guard), self.guard.screens_replies
        self.screens_arguments = self.guard.screens_arguments

    async def before_tool(self, inv: ToolInvocation, /) -> None:
        if self._covers(inv):
            await self.guard.before_tool(inv)

    async def after_tool(self, inv: ToolInvocation, value: Any, /) -> Any:
        return await self.guard.after_tool(inv, value) if self._covers(inv) else None

    async def on_tool_error(self, inv: ToolInvocation, error: BaseException, /) -> None:
        if self._covers(inv) and inspect.isawaitable(step := self.guard.on_tool_error(inv, error)):
            await step

    async def before_llm(self, inv: LLMInvocation, /) -> None:
        if self._callers.include(self.rule, inv.ctx):
            await self.guard.before_llm(inv)

    async def after_llm(self, inv: LLMInvocation, response: LLMResponse, /) -> Any:
        is_covered = self._callers.include(self.rule, inv.ctx)
        return await self.guard.after_llm(inv, response) if is_covered else None

    def _covers(self, inv: ToolInvocation) -> bool:
        return selects(self.rule, inv.spec) and self._callers.include(self.rule, inv.ctx)


def guard_for(rule: GuardRule, given: Mapping[str, ContentGuard], base_dir: Path) -> ContentGuard:
    if (own := given.get(rule.guard)) is not None:
        if not isinstance(own, hooks.ContentGuard):
            raise ConfigError(
                f"guards[{rule.guard!r}] must be a ContentGuard, like CallableGuard(fn)"
            )
        if rule.entities is not None:
            raise ConfigError(f"the host sets what {rule.guard!r} looks for: remove entities")
        return own
    name, _, folder = rule.guard.partition(":")
    factory = _factory(name, given)
    options: dict[str, Any] = {"config": base_dir / folder} if folder else {}
    options |= {} if rule.entities is None else {"entities": rule.entities}
    try:
        inspect.signature(factory).bind(**options)
    except TypeError as error:
        raise ConfigError(f"the guard {name!r} does not fit this rule: {error}") from None
    return factory(**options)


def _factory(name: str, given: Mapping[str, ContentGuard]) -> Callable[..., ContentGuard]:
    if name in _BUILT_IN:
        return _BUILT_IN[name]
    from agent_adapter.authoring.plugins import load_plugin, plugin_names

    known = sorted({*_BUILT_IN, "presidio", "nemo", *plugin_names(GUARDS), *given})
    if name not in known:
        hint = suggestion(name, known) or f"; known: {', '.join(known)}"
        raise ConfigError(f"unknown guard {name!r}{hint}")
    return cast("Callable[..., ContentGuard]", load_plugin(GUARDS, name, what="guard"))


def rate_for(rule: RateRule) -> Hook:
    return hooks.RateLimitHook({rule.kind: hooks.Rate(rule.calls, rule.per)})


def budget_for(
    rule: BudgetRule, given: Mapping[str, BudgetStore], base_dir: Path, callers: Callers
) -> BudgetHook:
    def team_of(ctx: aa.ToolContext) -> str:
        if (team := callers.team(ctx)) or rule.on_exceed == "warn":
            return team
        raise CallerIncomplete(
            f"budget {rule.name!r} counts per team, and this caller has no team to charge: give "
            "the caller a team (on a gateway, in their token), or change the budget's scope"
        )

    return hooks.BudgetHook(
        rule.max_usd,
        on_exceed=rule.on_exceed,
        scope=rule.scope,
        per=rule.per,
        scope_key=team_of if rule.scope == "team" else None,
        store=_store(rule, given, base_dir),
        budget=rule.name,
        estimate_usd=_price_per_call,
    )


async def _price_per_call(inv: ToolInvocation | LLMInvocation) -> float | None:
    """A tool's fixed price, which has to fit; None leaves the bound to the hook."""
    prices = getattr(inv.ctx.ledger, "prices", None)
    if prices is None or not isinstance(inv, ToolInvocation):
        return None
    price = prices.resolve_tool(inv.spec.name)
    return None if price is None or price.per_second else float(price.cost(calls=1))


def _store(
    rule: BudgetRule, given: Mapping[str, BudgetStore], base_dir: Path
) -> BudgetStore | None:
    """None is the executor's state store."""
    from agent_adapter.hooks.builtin.budgets import MemoryBudgetStore

    if (name := rule.store) in given:
        return given[name]
    if name == "memory":
        return MemoryBudgetStore() if "store" in rule.model_fields_set else None
    if name.startswith(_SQLITE):
        return aa.open_store(base_dir / name.removeprefix(_SQLITE), "budgets")
    if "://" in name:
        return aa.open_store(name, "budgets")
    hint = suggestion(name, ["memory", *given]) or ": write a URL, or pass the store in stores="
    raise ConfigError(f"unknown store {name!r}{hint}")
