"""Budgets counted in this process's memory."""

from __future__ import annotations

import math
import threading
from collections import OrderedDict

from agent_adapter._checks import require_count
from agent_adapter.errors import ConfigError
from agent_adapter.runtime._fork import reset_after_fork

from ._store import (
    LATE_SETTLE_S,
    MAX_NANOS,
    Hold,
    Reservation,
    admit,
    purge_limits,
    to_nanos,
    to_usd,
)

_SWEEP_EVERY_S = 60.0


class _Account:
    __slots__ = ("holds", "period_end", "spent")

    def __init__(self, period_end: float | None) -> None:
        self.spent = 0
        self.holds: dict[str, tuple[int, float]] = {}  # id -> amount, expiry
        self.period_end = math.inf if period_end is None else period_end

    def drop_abandoned_holds(self, now: float) -> None:
        for id in [id for id, (_, expiry) in self.holds.items() if expiry + LATE_SETTLE_S < now]:
            del self.holds[id]


class MemoryBudgetStore:
    """A `BudgetStore` for one process, which starts from zero when the process does.

    With `max_accounts` in use it forgets periods that have ended, then idle runs, whose totals
    their contexts also keep. It refuses a new account rather than forget any other.
    """

    def __init__(self, *, max_accounts: int = 50_000) -> None:
        self._max_accounts = require_count("max_accounts", max_accounts)
        self._accounts: dict[str, _Account] = {}
        self._recoverable: OrderedDict[str, _Account] = OrderedDict()  # least recent first
        self._next_sweep = -math.inf
        reset_after_fork(self)

    def _reset(self) -> None:
        self._lock = threading.Lock()

    async def reserve(
        self, hold: Hold, /, *, max_usd: float | None, now: float, floor_usd: float = 0.0
    ) -> Reservation:
        with self._lock:
            account = self._accounts.get(hold.key) or self._open(hold, now)
            if hold.key in self._recoverable:
                self._recoverable.move_to_end(hold.key)
            holds = account.holds.items()
            others = [amount for id, (amount, expiry) in holds if expiry > now and id != hold.id]
            if len(others) < len(holds):
                account.drop_abandoned_holds(now)
            spent, wanted = max(account.spent, to_nanos(floor_usd)), to_nanos(hold.usd)
            if not others:
                account.spent = spent
            answer = admit(spent, sum(others), wanted, max_usd)
            if answer.granted:
                account.holds[hold.id] = wanted, hold.expires_at
            else:
                self._close_if_empty(hold.key, account)
            return answer

    async def settle(self, hold: Hold, cost_usd: float, /, *, now: float) -> float:
        return self._end(hold, cost_usd)

    async def release(self, hold: Hold, /) -> None:
        self._end(hold, 0.0)

    async def spent(self, key: str, /) -> float:
        account = self._accounts.get(key)
        return 0.0 if account is None else to_usd(account.spent)

    async def purge(self, *, before: float | None = None) -> int:
        ended_by, live_from = purge_limits(before)
        with self._lock:
            doomed = [
                key
                for key, account in self._accounts.items()
                if account.period_end <= ended_by
                and all(expiry < live_from for _, expiry in account.holds.values())
            ]
            for key in doomed:
                self._close(key)
        return len(doomed)

    def _end(self, hold: Hold, cost_usd: float) -> float:
        with self._lock:
            if (account := self._accounts.get(hold.key)) is None:
                return 0.0
            if account.holds.pop(hold.id, None) is not None:
                account.spent = min(account.spent + to_nanos(cost_usd), MAX_NANOS)
                self._close_if_empty(hold.key, account)
            return to_usd(account.spent)

    def _open(self, hold: Hold, now: float) -> _Account:
        if len(self._accounts) >= self._max_accounts:
            self._make_room(now)
        account = self._accounts[hold.key] = _Account(hold.period_end)
        if hold.recoverable:
            self._recoverable[hold.key] = account
        return account

    def _make_room(self, now: float) -> None:
        if now >= self._next_sweep:
            # Periods end on the minute, so sweeping more often would find nothing new.
            self._next_sweep = (now // _SWEEP_EVERY_S + 1) * _SWEEP_EVERY_S
            for key, account in list(self._accounts.items()):
                if account.holds:
                    account.drop_abandoned_holds(now)
                if not account.holds and (account.period_end <= now or not account.spent):
                    self._close(key)
        if len(self._accounts) < self._max_accounts:
            return
        idle = next((key for key, run in self._recoverable.items() if not run.holds), None)
        if idle is None:
            raise ConfigError(
                f"the memory budget store is full with {self._max_accounts} live accounts: "
                "raise max_accounts, give the budget a period, or use SQLiteBudgetStore"
            )
        self._close(idle)

    def _close_if_empty(self, key: str, account: _Account) -> None:
        if not account.spent and not account.holds:
            self._close(key)

    def _close(self, key: str) -> None:
        del self._accounts[key]
        self._recoverable.pop(key, None)
