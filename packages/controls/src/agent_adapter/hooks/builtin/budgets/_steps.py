"""Store operations that a cancellation cannot cut in half, and settlements that are not lost."""

from __future__ import annotations

from collections.abc import Awaitable
from contextlib import suppress
from typing import TypeVar

from agent_adapter.errors import StateForgotten
from agent_adapter.runtime import uncancelled
from agent_adapter.state import failing_closed

from ._memory import MemoryBudgetStore
from ._state import WHAT, StateBudgetStore
from ._store import BudgetStore, Hold, Reservation

T = TypeVar("T")


class Steps:
    """A hook's access to one store."""

    def __init__(self, store: BudgetStore) -> None:
        self.store = store
        self.view = store if isinstance(store, StateBudgetStore) else None
        self._never_waits = type(store) is MemoryBudgetStore
        # Bounded by the calls in flight: none is admitted while one of these is left.
        self._owed: dict[Hold, tuple[float, bool]] = {}

    async def pay_debts(self, now: float) -> None:
        """Make every settlement that failed before."""
        for hold, (cost, is_held) in self._owed.copy().items():
            with suppress(StateForgotten):
                await self.settle(hold, cost, now, is_held=is_held)

    async def spent(self, key: str, now: float) -> float:
        with failing_closed(WHAT):
            return await (self.view.spent(key, now=now) if self.view else self.store.spent(key))

    async def reserve(
        self, hold: Hold, max_usd: float | None, now: float, floor_usd: float
    ) -> Reservation:
        step = self.store.reserve(hold, max_usd=max_usd, now=now, floor_usd=floor_usd)
        return await self._whole(step)

    async def settle(self, hold: Hold, cost_usd: float, now: float, *, is_held: bool) -> float:
        try:
            if not is_held:
                await self.reserve(hold, None, now, 0.0)
                is_held = True
            spent = await self._whole(self.store.settle(hold, cost_usd, now=now))
        except BaseException as error:
            self._owe(hold, cost_usd, is_held, error)
            raise
        if self._owed:
            self._owed.pop(hold, None)
        return spent

    async def release(self, hold: Hold) -> None:
        try:
            await self._whole(self.store.release(hold))
        except BaseException as error:
            self._owe(hold, 0.0, True, error)
            raise

    def _owe(self, hold: Hold, cost_usd: float, is_held: bool, error: BaseException) -> None:
        if isinstance(error, StateForgotten):  # that account is refused for good
            self._owed.pop(hold, None)
        else:
            self._owed[hold] = cost_usd, is_held

    async def _whole(self, step: Awaitable[T]) -> T:
        # Otherwise the release that follows a cancellation could overtake the reservation.
        with failing_closed(WHAT):
            return await (step if self._never_waits else uncancelled(step))
