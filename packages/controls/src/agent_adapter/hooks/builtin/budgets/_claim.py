"""One call's dealings with one account: waiting for room, holding it, and paying."""

from __future__ import annotations

import time
from contextvars import ContextVar
from dataclasses import dataclass, field, replace

from agent_adapter import ToolContext
from agent_adapter.errors import StateForgotten, StoreFull
from agent_adapter.ledger import ApiEntries

from ._accounts import Account
from ._bounds import FREE, Bound
from ._steps import Steps
from ._store import Hold, Reservation, admit, rank_of, to_nanos, to_usd

# The latest claim of this task, or of the task that started it. A call that comes while that one
# is open runs inside it, or has to end before it can.
_LATEST: ContextVar[Claim | None] = ContextVar("budget_claim", default=None)


@dataclass(slots=True, eq=False)
class Claim:
    """What a budget knows of a call between its start and its end."""

    id: str
    """The same for all the budgets of a call, so that two on one account charge it once."""
    ctx: ToolContext
    steps: Steps
    account: Account
    is_model: bool
    hold_s: float
    began_at: float
    """By the clock of the budget."""
    bound: Bound = FREE
    is_held: bool = False
    """Whether the store may have its hold."""
    is_joint: bool = False
    """Whether the executor's commits keep and settle its hold."""
    may_run: bool = False
    has_ended: bool = False
    services: ApiEntries | None = None
    depth: int = 0
    may_wait: bool = True
    around: Claim | None = None
    _began: float = field(default_factory=time.monotonic)

    def open(self) -> None:
        """Find the calls that this one is inside, and stand as such for those that follow."""
        around = _LATEST.get()
        while around is not None and (around.has_ended or around.id == self.id):
            around = around.around
        self.around = around
        inside = 0 if around is None else rank_of(around.depth, around.is_model) + 1
        self.depth = max(inside, int(bool(self.ctx.parent_call_id)))
        _LATEST.set(self)

    def close(self) -> None:
        self.has_ended, self.services = True, None
        if _LATEST.get() is self:
            _LATEST.set(self.around)

    @property
    def now(self) -> float:
        return self.began_at + time.monotonic() - self._began

    @property
    def hold(self) -> Hold:
        account, bound = self.account, self.bound
        return Hold(
            key=account.key,
            id=self.id,
            usd=bound.usd,
            expires_at=self.now + self.hold_s,
            period_end=account.period_end,
            recoverable=bool(account.counter),
            owner=account.owner,
            kept_until=account.kept_until,
            is_firm=bound.is_firm,
            doubt_usd=bound.doubt_usd,
            is_model=self.is_model,
            depth=self.depth,
            may_wait=self.may_wait,
        )

    def limit(self, max_usd: float) -> float:
        """The `max_usd` for the store.

        A worked-out bound need not fit. The call starts if the calls in flight, at their worst,
        leave anything: just as it would after them, had they run one at a time.
        """
        if self.bound.must_fit or not max_usd:
            return max_usd
        return to_usd(to_nanos(max_usd) + max(to_nanos(self.bound.usd) - 1, 0))

    def fits(self, max_usd: float, spent_usd: float, held_usd: float = 0.0) -> bool:
        wanted = to_nanos(self.bound.usd) * self.bound.must_fit
        return admit(to_nanos(spent_usd), to_nanos(held_usd), wanted, max_usd).granted

    async def reserve(self, max_usd: float | None, floor_usd: float) -> Reservation:
        """Ask the store once."""
        was_held, self.is_held = self.is_held, True  # until the store says otherwise
        # A host's own store knows no ranks, so allow here for the calls around this one.
        around = [] if self.steps.view else self._holders_around()
        loose = sum(claim.bound.usd for claim in around if not claim.bound.is_firm)
        limit = None if max_usd is None else self.limit(max_usd) + loose
        try:
            answer = await self.steps.reserve(self.hold, limit, self.now, floor_usd)
        except (StateForgotten, StoreFull):
            self.is_held = was_held
            raise
        self.is_held = was_held or answer.granted
        self.remember(answer.spent_usd)
        if around or not self.may_wait:
            held = max(answer.held_usd - loose, 0.0)
            return replace(answer, held_usd=held, pinned_usd=held)
        return answer

    def floor(self) -> float:
        return floor_of(self.account, self.ctx)

    def remember(self, spent_usd: float) -> None:
        """Have a run carry its total to other workers, unless they share its account."""
        view = self.steps.view
        if self.account.counter and spent_usd and not (view and view.state is self.ctx.store):
            self.ctx.run.restore((), {self.account.counter: spent_usd})

    def _holders_around(self) -> list[Claim]:
        found, claim = [], self.around
        while claim is not None:
            is_same = claim.steps.store is self.steps.store and claim.account == self.account
            if is_same and claim.is_held and not claim.has_ended:
                found.append(claim)
            claim = claim.around
        return found


def floor_of(account: Account, ctx: ToolContext) -> float:
    """What a run is known to have spent, whether or not this store saw it."""
    if not account.counter:
        return 0.0
    counted = ctx.run.counters.get(account.counter, 0.0)
    if ctx.ledger is None or account.period_end is not None:  # the ledger knows no periods
        return counted
    recorded = sum(ctx.ledger.total_usd(ctx.run_id, owner=owner) for owner in {ctx.owner, ""})
    return max(counted, recorded)
