"""The hook that reserves before a call, and settles or releases after it."""

from __future__ import annotations

import inspect
import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Literal, get_args

from agent_adapter._calls import ToolResult
from agent_adapter._checks import require_amount
from agent_adapter._context import ToolContext
from agent_adapter._messages import LLMResponse
from agent_adapter._once import Once
from agent_adapter.cost import Ledger, PriceTable
from agent_adapter.cost._ledger import ApiEntries, checked_prices
from agent_adapter.errors import BudgetExceeded, ConfigError
from agent_adapter.runtime import call_off_loop
from agent_adapter.runtime._ids import quick_id
from agent_adapter.tracing import EventType, emit, make_event

from ..._hook import Hook
from ..._invocations import LLMInvocation, ToolInvocation
from ._accounts import Account, Accounts, BudgetScope, Per, ScopeKey
from ._costs import is_priced, model_costs, tool_costs
from ._memory import MemoryBudgetStore
from ._steps import Steps
from ._store import BudgetStore, Hold, Reservation, admit, to_nanos

OnExceed = Literal["stop", "warn"]
Invocation = ToolInvocation | LLMInvocation
Estimate = float | Callable[[Any], float | Awaitable[float]]
_log = logging.getLogger("agent_adapter.budgets")


@dataclass(slots=True)
class _Claim:
    """What the hook knows of one call between its start and its end."""

    account: Account
    hold: Hold
    is_held: bool = True
    may_run: bool = False
    services: ApiEntries | None = None


class BudgetHook(Hook):
    """Caps what tool and model calls spend in a scope, for good or in each UTC day or month.

    Args:
        max_usd: The cap.
        on_exceed: "stop" raises `BudgetExceeded`; "warn" logs and lets the call run.
        scope: Who shares an account. A call that does not say who it is from is refused.
        per: The period after which an account starts from zero.
        scope_key: `ctx` -> the account's name; "team" needs it, and it overrides other scopes.
        store: Where spend is counted; a `MemoryBudgetStore` of this hook's own if None.
        budget: The name. Hooks with the same store, name, scope and period share accounts.
        estimate_usd: What to reserve for a call: an amount, or a function of the invocation.
            With upper bounds the cap is never passed. It is also the charge for an unknown cost.
        prices: For calls that the ledger does not price.
        hold_s: When the reservation of a call that never ends stops counting.
        clock: Seconds since the epoch.
        on_unpriced: For a model with no price and no estimate, which no budget can count:
            "stop" refuses the call, and "warn" lets it run and logs that once.
    """

    meters_frameworks = True

    def __init__(
        self,
        max_usd: float,
        *,
        on_exceed: OnExceed = "stop",
        scope: BudgetScope = "run",
        per: Per | None = None,
        scope_key: ScopeKey | None = None,
        store: BudgetStore | None = None,
        budget: str = "budget",
        estimate_usd: Estimate | None = None,
        prices: PriceTable | None = None,
        hold_s: float = 900.0,
        clock: Callable[[], float] = time.time,
        on_unpriced: OnExceed = "warn",
    ) -> None:
        _require_choice("on_exceed", on_exceed, get_args(OnExceed))
        _require_choice("on_unpriced", on_unpriced, get_args(OnExceed))
        _require_choice("scope", scope, get_args(BudgetScope))
        _require_choice("per", per, (*get_args(Per), None))
        if (scope == "team" or scope_key is not None) and not callable(scope_key):
            raise ConfigError(f"give scope_key a function from the ToolContext to its {scope}")
        if estimate_usd is not None and not callable(estimate_usd):
            require_amount("estimate_usd", estimate_usd, allow_zero=True)
        self.max_usd = require_amount("max_usd", max_usd, allow_zero=True)
        self.store = _checked_store(store)
        self._stops = on_exceed == "stop"
        self._needs_price = on_unpriced == "stop"
        self._accounts = Accounts(budget, scope, per, scope_key)
        self._estimate = estimate_usd or 0.0
        self._prices = checked_prices(prices)
        self._hold_s = require_amount("hold_s", hold_s)
        self._clock = clock
        self._steps = Steps(self.store)
        self._warned = Once()

    async def spent(self, ctx: ToolContext) -> float:
        """What the account that `ctx` belongs to has spent in the current period."""
        account = await self._accounts.of(ctx, self._clock())
        return max(await self.store.spent(account.key), _floor(account, ctx))

    async def before_tool(self, inv: ToolInvocation, /) -> None:
        claim = await self._admit(inv, await self._estimated(inv))
        if isinstance(ledger := inv.ctx.ledger, Ledger):
            claim.services = ledger._watch(inv.ctx.run_id, inv.ctx.call_id)

    async def before_llm(self, inv: LLMInvocation, /) -> None:
        estimate = await self._estimated(inv)
        if self._needs_price and not estimate and not is_priced(inv, self._prices):
            raise ConfigError(
                f"budget {self._accounts.budget!r} cannot count model {inv.model!r}, which has no "
                'price: add it to prices= (a local model is {"free": True}), set estimate_usd=, '
                'or pass on_unpriced="warn"'
            )
        await self._admit(inv, estimate)

    async def on_tool_end(self, inv: ToolInvocation, result: ToolResult, /) -> None:
        services = None
        if claim := inv.scratch.get(self):
            # Let go of it now, or a later call with the same id would be charged for these too.
            services, claim.services = claim.services, None
        await self._end(inv, inv.spec.name, lambda: tool_costs(inv, result, self._prices, services))

    async def on_llm_end(self, inv: LLMInvocation, result: LLMResponse | BaseException, /) -> None:
        await self._end(inv, inv.model, lambda: model_costs(inv, result, self._prices))

    async def _estimated(self, inv: Invocation) -> float:
        if not callable(self._estimate):
            return self._estimate
        estimate: float = await call_off_loop(self._estimate, inv)
        return require_amount("the result of estimate_usd", estimate, allow_zero=True)

    async def _admit(self, inv: Invocation, estimate: float) -> _Claim:
        claim, answer = await self._reserve(inv, estimate, self.max_usd if self._stops else None)
        spent, held = to_nanos(answer.spent_usd), to_nanos(answer.held_usd)
        if not answer.granted or not admit(spent, held, to_nanos(estimate), self.max_usd).granted:
            self._exceeded(inv.ctx, claim, answer)
        claim.may_run = True
        return claim

    async def _reserve(
        self, inv: Invocation, estimate: float, max_usd: float | None, *, has_run: bool = False
    ) -> tuple[_Claim, Reservation]:
        now, earlier = self._clock(), inv.scratch.get(self)
        account = earlier.account if earlier else await self._accounts.of(inv.ctx, now)
        hold = Hold(
            key=account.key,
            # One id for all budget hooks: two that share an account then charge it once.
            id=inv.scratch.setdefault(BudgetHook, quick_id("")),
            usd=estimate,
            expires_at=now + self._hold_s,
            period_end=account.period_end,
            recoverable=bool(account.counter),
        )
        # Before the store answers, so that a cancelled reservation is released too.
        claim = inv.scratch[self] = _Claim(account, hold, may_run=has_run)
        floor = 0.0 if has_run else _floor(account, inv.ctx)  # or it would count the call twice
        try:
            answer = await self._steps.reserve(hold, max_usd, now, floor)
        except Exception:
            claim.is_held = earlier is not None
            raise
        claim.is_held = answer.granted or earlier is not None
        _remember(account, inv.ctx, answer.spent_usd)
        return claim, answer

    def _exceeded(self, ctx: ToolContext, claim: _Claim, answer: Reservation) -> None:
        accounts = self._accounts
        facts: dict[str, Any] = {
            "budget": accounts.budget,
            "scope": accounts.scope,
            "spent_usd": answer.spent_usd,
            "max_usd": self.max_usd,
        }
        action = "stop" if self._stops else "warn"
        emit(ctx.sink, make_event(EventType.BUDGET_EXCEEDED, ctx, action=action, **facts))
        unit = f"{accounts.scope} and {accounts.per}" if accounts.per else accounts.scope
        message = (
            f"budget {accounts.budget!r} of ${self.max_usd:g} (scope: {unit}) has no room for this "
            f"call: ${answer.spent_usd:g} is spent"
            + (f", calls in flight hold ${answer.held_usd:g}" if answer.held_usd else "")
            + (f", and it may cost ${claim.hold.usd:g}" if claim.hold.usd else "")
        )
        if self._stops:
            raise BudgetExceeded(message, **facts)
        if self._warned.is_new(claim.account.key):
            _log.warning("%s", message)

    async def _end(
        self, inv: Invocation, name: str, find_costs: Callable[[], list[float | None]]
    ) -> None:
        claim: _Claim | None = inv.scratch.get(self)
        if claim is None and inv.cost_usd:
            claim, _ = await self._reserve(inv, 0.0, None, has_run=True)
        if claim is None or not claim.is_held:
            return
        costs: list[float | None] = [None]
        try:
            costs = find_costs() if claim.may_run else []
        finally:  # a price table that raises leaves the cost unknown, not unpaid
            await self._pay(inv.ctx, claim, name, costs)

    async def _pay(
        self, ctx: ToolContext, claim: _Claim, name: str, costs: list[float | None]
    ) -> None:
        if not costs:
            await self._steps.release(claim.hold)
            return
        cost = sum(filter(None, costs))
        if None in costs:
            cost = max(cost, claim.hold.usd)
            if not claim.hold.usd and self._warned.is_new(("unknown", name)):
                _log.warning(
                    "budget %r could not count a call of %r, whose cost is unknown: "
                    "give it a price, or set estimate_usd",
                    self._accounts.budget,
                    name,
                )
        _remember(claim.account, ctx, await self._steps.settle(claim.hold, cost, self._clock()))


def _floor(account: Account, ctx: ToolContext) -> float:
    """What a run is known to have spent, whether or not this store saw it."""
    if not account.counter:
        return 0.0
    counted = ctx.run.counters.get(account.counter, 0.0)
    if ctx.ledger is None or account.period_end is not None:  # the ledger knows no periods
        return counted
    recorded = sum(ctx.ledger.total_usd(ctx.run_id, owner=owner) for owner in {ctx.owner, ""})
    return max(counted, recorded)


def _remember(account: Account, ctx: ToolContext, spent_usd: float) -> None:
    if account.counter and spent_usd:
        ctx.run.restore((), {account.counter: spent_usd})


def _require_choice(name: str, value: object, choices: tuple[object, ...]) -> None:
    if value not in choices:
        raise ConfigError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}")


def _checked_store(store: BudgetStore | None) -> BudgetStore:
    if store is None:
        return MemoryBudgetStore()
    if inspect.isclass(store) or not isinstance(store, BudgetStore):
        raise ConfigError(
            f"store must be a BudgetStore, like SQLiteBudgetStore(path); got {type(store).__name__}"
        )
    return store
