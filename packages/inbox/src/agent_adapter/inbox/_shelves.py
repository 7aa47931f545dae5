"""Reading a store's records in order from any place, so that a page costs about a page."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from operator import itemgetter
from zlib import crc32

from agent_adapter.approval import ApprovalRecord, ApprovalStatus, ApprovalStore, StateApprovalStore

Placed = tuple[int, ApprovalRecord]
Shelf = Callable[[int, int], Awaitable[list[Placed]]]
"""Gives the oldest records from a position on, up to a number, each after its own position."""

_STEP = 64
_position = itemgetter(0)


async def shelf_in(
    store: ApprovalStore, statuses: Sequence[ApprovalStatus], owner: str | None, run_id: str | None
) -> Shelf:
    if not isinstance(store, StateApprovalStore) or run_id is not None:
        lists = [await store.list(status, run_id=run_id, owner=owner) for status in statuses]
        return shelf_of(record for records in lists for record in records)

    async def read(start: int, limit: int) -> list[Placed]:
        pages = [await store.page(s, owner=owner, start=start, limit=limit) for s in statuses]
        return sorted((placed for page in pages for placed in page), key=_position)[:limit]

    return read


def shelf_of(records: Iterable[ApprovalRecord]) -> Shelf:
    """For records that can only be listed whole."""
    placed = sorted(((_position_of(record), record) for record in records), key=_position)

    async def read(start: int, limit: int) -> list[Placed]:
        first = bisect_left(placed, start, key=_position)
        return placed[first : first + limit]

    return read


def _position_of(record: ApprovalRecord) -> int:
    """As a state store's: the microsecond, and then six digits that tell its records apart."""
    return int(record.request.created_at * 1e6) * 10**6 + crc32(record.approval_id.encode()) % 10**6


async def oldest_first(shelf: Shelf, after: int | None) -> AsyncIterator[Placed]:
    start = 0 if after is None else after + 1
    while True:
        for placed in (batch := await shelf(start, _STEP)):
            yield placed
        if len(batch) < _STEP:
            return
        start = batch[-1][0] + 1


async def newest_first(shelf: Shelf, before: int) -> AsyncIterator[Placed]:
    """A store reads only forwards, so a stretch of over a batch is halved until one fits."""
    stretches, given = [(0, before)], 0
    while stretches:
        start, end = stretches.pop()
        step = min(8 + given, _STEP)  # small while most batches are read only to be halved
        batch = [placed for placed in await shelf(start, step) if placed[0] < end]
        if len(batch) < step or end - batch[0][0] < 2:
            given += len(batch)
            for placed in reversed(batch):
                yield placed
        else:
            middle = (batch[0][0] + end) // 2
            stretches += [(batch[0][0], middle), (middle, end)]
