"""The hook that reserves before a call, and settles or releases after it."""

from __future__ import annotations

import inspect
import logging
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, Literal, get_args
from zlib import crc32

from agent_adapter import LLMResponse, ToolContext, ToolResult
from agent_adapter.authoring import Once, checks_types, log_failure, require_amount
from agent_adapter.cost import Ledger, PriceTable
from agent_adapter.errors import ConfigError
from agent_adapter.hooks import Hook, LLMInvocation, ToolInvocation
from agent_adapter.hooks.builtin._homes import Homes
from agent_adapter.ledger import checked_prices
from agent_adapter.runtime import call_off_loop, quick_id
from agent_adapter.state import failing_closed

from ._accounts import Accounts, BudgetScope, Per, ScopeKey
from ._bounds import Bound, Bounds
from ._cap import Cap
from ._claim import Claim, floor_of
from ._costs import is_priced, model_costs, tool_costs
from ._joint import Joint, Member
from ._memory import MemoryBudgetStore
from ._state import WHAT, StateBudgetStore
from ._steps import Steps
from ._store import BudgetStore

OnExceed = Literal["stop", "warn"]
Invocation = ToolInvocation | LLMInvocation
Estimate = float | Callable[[Any], float | Awaitable[float | None] | None]
_log = logging.getLogger("agent_adapter.budgets")


@checks_types
class BudgetHook(Hook):
    """Caps what tool and model calls spend in a scope, for good or in each UTC day or month.

    Args:
        max_usd: The cap.
        on_exceed: "stop" raises `BudgetExceeded`; "warn" logs and lets the call run.
        scope: Who shares an account. With "stop", a call that names no such caller is refused.
        per: The period after which an account starts from zero.
        scope_key: `ctx` -> the account's name; "team" needs it, and it overrides other scopes.
        store: By default the executor's state store, and without one this hook's memory.
        budget: The name. Hooks with the same store, name, scope and period share accounts.
        estimate_usd: What to reserve for a call: an amount, or a function of the invocation. A call
            is refused unless it fits, and is charged this if its cost is unknown. With None, from
            the function too, the most that the call can cost is worked out from its price.
        prices: For calls that the ledger does not price.
        hold_s: When a call that has not ended is taken for lost, and charged its reservation.
        clock: Seconds since the epoch; by default, those of the store.
        on_unpriced: For a model with no price and no estimate, which no budget can count: "stop"
            refuses the call, and "warn" lets it run and logs that once.

    Raises:
        ConfigError: A setting is invalid, or the scope needs a `scope_key`.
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
        self._homes = Homes(
            Steps(_checked_store(store)),
            (lambda state: Steps(StateBudgetStore(state))) if store is None else None,
        )
        self._needs_price = on_unpriced == "stop"
        self._accounts = Accounts(budget, scope, per, scope_key, stops=on_exceed == "stop")
        self._estimate = estimate_usd
        self._prices = checked_prices(prices)
        self._hold_s = require_amount("hold_s", hold_s)
        self._clock = clock
        self._bounds = Bounds(self._prices, self._hold_s)
        max_usd = require_amount("max_usd", max_usd, allow_zero=True)
        self._cap = Cap(max_usd, self._accounts, stops=on_exceed == "stop")
        self._warned = Once()

    @property
    def max_usd(self) -> float:
        """The cap."""
        return self._cap.max_usd

    @max_usd.setter
    def max_usd(self, usd: float) -> None:
        self._cap.max_usd = require_amount("max_usd", usd, allow_zero=True)

    @property
    def store(self) -> BudgetStore:
        """Where the latest call was counted."""
        return self._homes.latest.store

    async def spent(self, ctx: ToolContext) -> float:
        """What the account that `ctx` belongs to has spent in the current period.

        Args:
            ctx: The run and the caller.
        """
        now = await self._now(steps := self._homes.of(ctx))
        account = await self._accounts.of(ctx, now)
        return max(await steps.spent(account.key, now), floor_of(account, ctx))

    async def before_tool(self, inv: ToolInvocation, /) -> None:
        claim, given = await self._claim(inv), await self._given_bound(inv)
        ledger, spec = inv.ctx.ledger, inv.spec
        may_record = ledger is not None and spec.context_param is not None and spec.inner is None
        if may_record and given is None and self._cap.stops and not claim.depth:
            await self._bounds.after_first_call(f"tool {spec.name}", claim)
        claim.bound = given or self._bounds.of_tool(inv)
        await claim.steps.pay_debts(claim.now)
        # As far as anyone knows the others are free, so no call in flight stands in their way.
        must_hold = bool(claim.bound.usd or may_record or claim.is_held)
        if must_hold and not claim.is_joint:
            reserving, charge = partial(self._cap.reserving, claim), partial(self._tool_charge, inv)
            claim.is_joint = Joint.join(inv, Member(claim, reserving, charge))
        if claim.is_joint or not (claim.bound.usd or claim.is_held):
            await self._cap.check(claim)  # before a reviewer is asked
            if must_hold and not claim.is_joint:
                await claim.reserve(None, claim.floor())
        else:
            await self._cap.reserve(claim)
        claim.may_run = True
        if isinstance(ledger, Ledger):
            claim.services = ledger.watch(inv.ctx.run_id, inv.ctx.call_id)

    async def before_llm(self, inv: LLMInvocation, /) -> None:
        """Set money aside for a model call.

        Raises:
            BudgetExceeded: The account has no room for it.
            ConfigError: The model has no price, and `on_unpriced` is "stop".
        """
        given = await self._given_bound(inv)
        if self._needs_price and not (given and given.usd) and not is_priced(inv, self._prices):
            raise ConfigError(
                f"budget {self._accounts.budget!r} cannot count model {inv.model!r}, which has no "
                'price: add it to prices= (a local model is {"free": True}), set estimate_usd=, '
                'or pass on_unpriced="warn"'
            )
        claim = await self._claim(inv)
        claim.bound = given or self._bounds.of_model(inv)
        await claim.steps.pay_debts(claim.now)
        await self._cap.reserve(claim)
        claim.may_run = True

    async def on_tool_end(self, inv: ToolInvocation, result: ToolResult, /) -> None:
        claim: Claim | None = inv.scratch.get(self)
        if claim is None and result.attempts and not result.replayed:
            claim = await self._take_over(inv)
        if claim is not None and claim.is_joint and claim.is_held and inv.is_ended:
            claim.close()  # the executor's commit has paid for it
        else:
            await self._end(inv, lambda: self._tool_charge(inv, result))

    async def on_llm_end(self, inv: LLMInvocation, result: LLMResponse | BaseException, /) -> None:
        def charge() -> float | None:
            return self._charge(inv, inv.model, lambda: model_costs(inv, result, self._prices))

        await self._end(inv, charge)

    async def _now(self, steps: Steps) -> float:
        if steps.view is None or self._clock is not time.time:
            return self._clock()
        with failing_closed(WHAT):  # so that a worker whose clock is ahead gets no new day
            return await steps.view.state.now()

    async def _claim(self, inv: Invocation) -> Claim:
        claim: Claim | None = inv.scratch.get(self)
        if claim is None:
            now = await self._now(steps := self._homes.of(inv.ctx))
            account = await self._accounts.of(inv.ctx, now)
            id = inv.scratch.setdefault(BudgetHook, quick_id(_id_prefix(inv.ctx)))
            is_model = isinstance(inv, LLMInvocation)
            claim = Claim(id, inv.ctx, steps, account, is_model, self._hold_s, now)
            inv.scratch[self] = claim
            claim.may_wait = not (isinstance(inv, LLMInvocation) and inv.blocks_a_loop)
            claim.open()
        return claim

    async def _take_over(self, inv: ToolInvocation) -> Claim:
        """The claim of a call that another process admitted."""
        claim = await self._claim(inv)
        claim.may_run = True
        if (view := claim.steps.view) is not None:
            held = await view.hold_ids(claim.account.key)
            if ours := [id for id in held if id.startswith(_id_prefix(inv.ctx))]:
                claim.id, claim.is_held = ours[0], True
                inv.scratch[BudgetHook, claim.account.key] = True
            elif (BudgetHook, claim.account.key) in inv.scratch:
                claim.may_run = False  # another hook on this account has paid
        return claim

    async def _given_bound(self, inv: Invocation) -> Bound | None:
        given = self._estimate
        usd: float | None = await call_off_loop(given, inv) if callable(given) else given
        if usd is None:
            return None
        usd = require_amount("the result of estimate_usd", usd, allow_zero=True)
        return Bound(usd, must_fit=True, if_unknown_usd=usd)

    async def _end(self, inv: Invocation, charge: Callable[[], float | None]) -> None:
        claim: Claim | None = inv.scratch.get(self)
        if claim is None:
            if not inv.cost_usd:
                return
            claim = await self._claim(inv)
            claim.may_run = True
        cost = charge()
        claim.close()
        await self._pay(claim, cost)

    def _tool_charge(self, inv: ToolInvocation, result: ToolResult) -> float | None:
        services = inv.scratch[self].services
        return self._charge(
            inv, inv.spec.name, lambda: tool_costs(inv, result, self._prices, services)
        )

    def _charge(
        self, inv: Invocation, name: str, find_costs: Callable[[], list[float | None]]
    ) -> float | None:
        """What the call is charged; None if it never ran."""
        claim: Claim = inv.scratch[self]
        try:
            costs = find_costs() if claim.may_run else []
        except Exception as error:  # a price table that raises leaves the cost unknown, not unpaid
            log_failure(_log, f"pricing {name!r}", error)
            costs = [None]
        cost = sum(filter(None, costs)) if costs else None
        self._bounds.learn(f"{'model' if claim.is_model else 'tool'} {name}", claim, cost)
        if None not in costs:
            return cost
        estimate = claim.bound.if_unknown_usd
        if not estimate and self._warned.is_new(("unknown", name)):
            _log.warning(
                "budget %r could not count a call of %r, whose cost is unknown: "
                "give it a price, or set estimate_usd",
                self._accounts.budget,
                name,
            )
        return max(cost or 0.0, estimate)

    async def _pay(self, claim: Claim, cost: float | None) -> None:
        if cost or (cost is not None and claim.is_held):
            paying = claim.steps.settle(claim.hold, cost, claim.now, is_held=claim.is_held)
            claim.remember(await paying)
        elif claim.is_held:
            await claim.steps.release(claim.hold)


def _id_prefix(ctx: ToolContext) -> str:
    """By this, the process that records a call finds the hold of the one that admitted it."""
    return f"{crc32(ascii((ctx.owner, ctx.run_id, ctx.call_id)).encode()):08x}"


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
