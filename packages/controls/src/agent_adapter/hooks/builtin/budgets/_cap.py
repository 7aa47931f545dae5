"""Whether a call has room under a cap: now, after the calls in flight, or not at all."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

from agent_adapter.authoring import Gate, Once, Turns
from agent_adapter.errors import BudgetExceeded
from agent_adapter.state import NotYet, Write, failing_closed, wait_for
from agent_adapter.tracing import EventType, emit, make_event

from ._accounts import Accounts
from ._claim import Claim
from ._state import WHAT
from ._store import Reservation

_log = logging.getLogger("agent_adapter.budgets")
_ASK_EVERY_S = 0.1


class Cap:
    def __init__(self, max_usd: float, accounts: Accounts, *, stops: bool) -> None:
        self.max_usd, self.stops, self._accounts = max_usd, stops, accounts
        self._lines = Turns()
        self._warned = Once()

    async def check(self, claim: Claim) -> None:
        """Refuse a call that does not fit beside what is spent. It holds nothing."""
        spent = max(await claim.steps.spent(claim.account.key, claim.now), claim.floor())
        fits = claim.fits(self.max_usd, spent)
        self._judge(claim, Reservation(granted=fits, spent_usd=spent, held_usd=0.0))

    async def reserve(self, claim: Claim) -> None:
        """Keep the call's hold, and wait for as long as only calls in flight are in the way."""
        if not self.stops:
            answer = await claim.reserve(None, claim.floor())
            held = answer.held_usd if claim.bound.must_fit else 0.0
            fits = claim.fits(self.max_usd, answer.spent_usd, held)
            return self._judge(claim, replace(answer, granted=fits))

        async def final_answer() -> Reservation | None:
            answer = await claim.reserve(self.max_usd, claim.floor())
            return None if self._must_wait(claim, answer) else answer

        if claim.is_held:  # others may be waiting for its earlier hold
            await claim.steps.release(claim.hold)
            claim.is_held = False
        async with self._line_of(claim) if claim.may_wait else nullcontext():
            answer = await wait_for(final_answer, every_s=_ASK_EVERY_S)
        return self._judge(claim, answer)

    async def reserving(self, claim: Claim) -> Sequence[Write]:
        """`reserve`, as writes for another's commit, after `check` has passed."""
        writes, answer = await self._plan(claim)
        if self._must_wait(claim, answer):
            raise NotYet(partial(self._wait_for_room, claim))
        self._judge(claim, answer)
        claim.is_held = True
        return writes

    async def _plan(self, claim: Claim) -> tuple[Sequence[Write], Reservation]:
        assert claim.steps.view is not None
        limit = claim.limit(self.max_usd) if self.stops and claim.bound.usd else None
        change = claim.steps.view.reserving(
            claim.hold, max_usd=limit, now=claim.now, floor_usd=claim.floor()
        )
        with failing_closed(WHAT):
            return await change(True)

    async def _wait_for_room(self, claim: Claim) -> None:
        async def is_over() -> bool | None:
            return not self._must_wait(claim, (await self._plan(claim))[1]) or None

        async with self._line_of(claim):
            await wait_for(is_over, every_s=_ASK_EVERY_S)

    def _line_of(self, claim: Claim) -> Gate:
        """Only the first in line asks the store."""
        return self._lines.at((claim.account.key, claim.depth, claim.is_model))

    def _must_wait(self, claim: Claim, answer: Reservation) -> bool:
        is_blocked = bool(answer.held_usd) and not answer.granted
        return is_blocked and claim.fits(self.max_usd, answer.spent_usd, answer.pinned_usd)

    def _judge(self, claim: Claim, answer: Reservation) -> None:
        if answer.lost_usd and self._warned.is_new((claim.account.key, answer.lost_usd)):
            _log.warning(
                "budget %r counts $%g as spent for calls that never ended, as when a worker dies",
                self._accounts.budget,
                answer.lost_usd,
            )
        if not answer.granted:
            self._exceeded(claim, answer)

    def _exceeded(self, claim: Claim, answer: Reservation) -> None:
        accounts, ctx, bound = self._accounts, claim.ctx, claim.bound
        facts: dict[str, Any] = {
            "budget": accounts.budget,
            "scope": accounts.scope,
            "spent_usd": answer.spent_usd,
            "max_usd": self.max_usd,
        }
        action = "stop" if self.stops else "warn"
        emit(ctx.sink, make_event(EventType.BUDGET_EXCEEDED, ctx, action=action, **facts))
        unit = f"{accounts.scope} and {accounts.per}" if accounts.per else accounts.scope
        message = (
            f"budget {accounts.budget!r} of ${self.max_usd:g} (scope: {unit}) has no room for this "
            f"call: ${answer.spent_usd:g} is spent"
            + (f" (${answer.lost_usd:g} by calls that never ended)" if answer.lost_usd else "")
            + (f", calls in flight hold ${answer.held_usd:g}" if answer.held_usd else "")
            + (f", and it may cost ${bound.usd:g}" if bound.usd and bound.must_fit else "")
        )
        if self.stops:
            raise BudgetExceeded(message, **facts)
        if self._warned.is_new(claim.account.key):
            _log.warning("%s", message)
