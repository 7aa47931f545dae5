"""Store operations that a cancellation cannot cut in half, and settlements that are not lost."""

from __future__ import annotations

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar

from ._memory import MemoryBudgetStore
from ._store import BudgetStore, Hold, Reservation

T = TypeVar("T")
_running: set[asyncio.Task[Any]] = set()


class Steps:
    """A hook's access to its store."""

    def __init__(self, store: BudgetStore) -> None:
        self._store = store
        self._never_waits = type(store) is MemoryBudgetStore
        # Bounded by the calls in flight: none is admitted while one of these is left.
        self._owed: dict[Hold, float] = {}

    async def reserve(
        self, hold: Hold, max_usd: float | None, now: float, floor_usd: float
    ) -> Reservation:
        """Reserve, once the store has taken every settlement that failed before."""
        for unsettled, cost in self._owed.copy().items():
            await self.settle(unsettled, cost, now)
        step = self._store.reserve(hold, max_usd=max_usd, now=now, floor_usd=floor_usd)
        return await self._whole(step)

    async def settle(self, hold: Hold, cost_usd: float, now: float) -> float:
        try:
            spent = await self._whole(self._store.settle(hold, cost_usd, now=now))
        except BaseException:
            self._owed[hold] = cost_usd
            raise
        if self._owed:
            self._owed.pop(hold, None)
        return spent

    async def release(self, hold: Hold) -> None:
        try:
            await self._whole(self._store.release(hold))
        except BaseException:
            self._owed[hold] = 0.0
            raise

    async def _whole(self, step: Coroutine[Any, Any, T]) -> T:
        if self._never_waits:
            return await step
        task = asyncio.ensure_future(step)
        _running.add(task)
        task.add_done_callback(_forget)
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:
            # Otherwise the release that follows could overtake the reservation.
            await asyncio.wait([task])
            raise


def _forget(task: asyncio.Task[Any]) -> None:
    _running.discard(task)
    if not task.cancelled():
        task.exception()  # seen, so that asyncio does not log its text
