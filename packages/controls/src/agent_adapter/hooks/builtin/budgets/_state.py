"""Budgets on a state store."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

from agent_adapter.authoring import Turns, checks_types
from agent_adapter.state import (
    Change,
    Delete,
    Record,
    StateStore,
    Write,
    commit_all,
    failing_closed,
    migrated,
    scan,
)

from ._book import KIND, PERIODIC, Book, from_format_1, key_of
from ._store import Hold, Reservation, purge_limits, to_nanos, to_usd

T = TypeVar("T")
WHAT = "the budget's store"


@checks_types
class StateBudgetStore:
    """A `BudgetStore` on any `StateStore`.

    An account leaves the store a week after its period or its run has ended. A hold that has
    expired counts as spend, until its call is settled.

    Args:
        state: The state store.
    """

    def __init__(self, state: StateStore) -> None:
        self.state = migrated(state, "budgets", from_format_1)
        self._turns = Turns()  # so that one process's calls do not race each other

    def reserving(
        self, hold: Hold, /, *, max_usd: float | None, now: float, floor_usd: float = 0.0
    ) -> Change[Reservation]:
        """`reserve`, as a change that can share its commit with others.

        Args:
            hold: The money that is set aside for one call.
            max_usd: The account's cap; None is no cap.
            now: The time, in seconds since 1970.
            floor_usd: The least that the account is known to have spent.
        """

        async def change(is_retry: bool) -> tuple[Sequence[Write], Reservation]:
            record, book = await self._read(hold.key)
            settled = book.settled
            answer = book.reserve(hold, max_usd, now, to_nanos(floor_usd))
            has_changed = answer.granted or book.settled != settled
            return book.writes(record, hold, now) if has_changed else [], answer

        return change

    def settling(self, hold: Hold, cost_usd: float, /, *, now: float) -> Change[float]:
        """`settle`, as a change that can share its commit with others.

        Args:
            hold: The money that is set aside for one call.
            cost_usd: What the call cost.
            now: The time, in seconds since 1970.
        """

        async def change(is_retry: bool) -> tuple[Sequence[Write], float]:
            record, book = await self._read(hold.key)
            was_held = book.settle(hold.id, to_nanos(cost_usd))
            return book.writes(record, hold, now) if was_held else [], to_usd(book.spent(now))

        return change

    async def reserve(
        self, hold: Hold, /, *, max_usd: float | None, now: float, floor_usd: float = 0.0
    ) -> Reservation:
        change = self.reserving(hold, max_usd=max_usd, now=now, floor_usd=floor_usd)
        return await self._commit(hold, change)

    async def settle(self, hold: Hold, cost_usd: float, /, *, now: float) -> float:
        return await self._commit(hold, self.settling(hold, cost_usd, now=now))

    async def release(self, hold: Hold, /) -> None:
        with failing_closed(WHAT):
            now = min(await self.state.now(), hold.expires_at)
        await self._commit(hold, self.settling(hold, 0.0, now=now))

    async def spent(self, key: str, /, *, now: float | None = None) -> float:
        """Return an account's spend, without its holds.

        Args:
            key: The account's name.
            now: The time, in seconds since 1970.
        """
        with failing_closed(WHAT):
            _, book = await self._read(key)
            return to_usd(book.spent(await self.state.now() if now is None else now))

    async def hold_ids(self, key: str, /) -> list[str]:
        """The ids of the account's holds, oldest first.

        Args:
            key: The account's name.
        """
        with failing_closed(WHAT):
            return list((await self._read(key))[1].holds)

    async def purge(self, *, before: float | None = None) -> int:
        with failing_closed(WHAT):
            return await self._purge(*purge_limits(before))

    async def _purge(self, ended_by: float, live_from: float) -> int:
        count = 0
        async for record in scan(self.state, KIND, label=PERIODIC):
            book = Book.read(record, "")
            is_idle = all(entry["expires_at"] < live_from for entry in book.holds.values())
            if is_idle and book.period_end is not None and book.period_end <= ended_by:
                count += await self.state.commit([Delete(record.key, record.version)])
        return count

    async def _read(self, account: str) -> tuple[Record | None, Book]:
        (record,) = await self.state.get([key_of(account)])
        return record, Book.read(record, account)

    async def _commit(self, hold: Hold, change: Change[T]) -> T:
        async with self._turns.at(hold.key):
            with failing_closed(WHAT):
                return (await commit_all(self.state, [change]))[0]
