"""Atomic changes in a store whose one atomic step is a conditional write."""

from __future__ import annotations

import secrets
from abc import abstractmethod
from typing import NamedTuple

from ._records import ApprovalRecord
from ._rows import ApprovalRow
from ._store import Change, RecordStore, not_found

_WRITES_REMEMBERED = 16


class Revision(NamedTuple):
    """A row, with the ids of the latest writes to it."""

    row: ApprovalRow
    writes: str


class SwappingStore(RecordStore):
    """A `RecordStore` over compare-and-swap, for a client that may send a write twice.

    A resent write fails its condition, and its sender then finds its own id in `writes`. So a
    change is applied once, and only the caller who made it is told so.
    """

    @abstractmethod
    async def _read(self, approval_id: str) -> Revision | None:
        """The latest revision, unless there is none or it has expired."""

    @abstractmethod
    async def _swap(self, old: Revision, new: Revision, *, may_expire: bool) -> bool:
        """Store `new` if the stored `writes` are still those of `old`."""

    async def get(self, approval_id: str) -> ApprovalRecord:
        return (await self._latest(approval_id)).row.decode()

    async def _update(self, approval_id: str, change: Change) -> tuple[ApprovalRecord, bool]:
        write_id = secrets.token_hex(8)
        while True:
            old = await self._latest(approval_id)
            record, writes = old.row.decode(), old.writes.split()
            if write_id in writes:
                return record, True
            if (changed := change(record)) is None:
                return record, False
            latest = " ".join([write_id, *writes][:_WRITES_REMEMBERED])
            # Not `in_doubt`: a reopened call may have had its effect too.
            may_expire = changed.finished or not changed.starts
            new = Revision(ApprovalRow.of(changed), latest)
            if await self._swap(old, new, may_expire=may_expire):
                return changed, True

    async def _latest(self, approval_id: str) -> Revision:
        if (found := await self._read(approval_id)) is None:
            raise not_found(approval_id)
        return found
