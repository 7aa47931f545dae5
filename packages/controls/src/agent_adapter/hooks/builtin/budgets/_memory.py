"""Budgets counted in this process's memory."""

from __future__ import annotations

import math
from contextlib import suppress

from agent_adapter.authoring import checks_types, require_count
from agent_adapter.errors import StoreFull
from agent_adapter.state import MemoryStateStore

from ._state import StateBudgetStore
from ._store import LATE_SETTLE_S, Hold, Reservation

_SWEEP_EVERY_S = 60.0


@checks_types
class MemoryBudgetStore(StateBudgetStore):
    """A `BudgetStore` for one process, which starts from zero when the process does.

    With `max_accounts` in use it drops idle runs, which are refused from then on, and periods
    that have ended. It refuses a new account rather than forget any other.

    Args:
        max_accounts: The most accounts to hold.
    """

    def __init__(self, *, max_accounts: int = 50_000) -> None:
        super().__init__(MemoryStateStore(max_records=require_count("max_accounts", max_accounts)))
        self._max_accounts = max_accounts
        self._next_sweep = -math.inf

    async def reserve(
        self, hold: Hold, /, *, max_usd: float | None, now: float, floor_usd: float = 0.0
    ) -> Reservation:
        """Keep a hold if its account has room for it.

        Args:
            hold: The money that is set aside for one call.
            max_usd: The account's cap; None is no cap.
            now: The time, in seconds since 1970.
            floor_usd: The least that the account is known to have spent.

        Raises:
            StoreFull: It would need a new account, and none can be dropped.
        """
        with suppress(StoreFull):
            return await super().reserve(hold, max_usd=max_usd, now=now, floor_usd=floor_usd)
        if now >= self._next_sweep:
            # Periods end on the minute, so sweeping more often would find nothing new.
            self._next_sweep = (now // _SWEEP_EVERY_S + 1) * _SWEEP_EVERY_S
            if await self._purge(now, now - LATE_SETTLE_S):
                return await super().reserve(hold, max_usd=max_usd, now=now, floor_usd=floor_usd)
        raise StoreFull(
            f"the memory budget store is full with {self._max_accounts} live accounts: raise "
            "max_accounts, give the budget a period, or keep it in a file with Executor(state=)"
        )
