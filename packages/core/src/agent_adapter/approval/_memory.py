"""Approvals in the memory of one process."""

from __future__ import annotations

import builtins
import threading

from agent_adapter._checks import require_count

from ._records import ApprovalRecord, ApprovalRequest, ApprovalStatus
from ._store import Change, RecordStore, id_taken, is_purgeable, new_record, not_found, store_full

_CallKey = tuple[str, str, str]


def _key(request: ApprovalRequest) -> _CallKey:
    return request.caller.owner, request.run_id, request.call_id


class MemoryApprovalStore(RecordStore):
    """An `ApprovalStore` for one process, safe across its threads and event loops.

    Past `max_records` the record that finished first is dropped; an open one never is.
    """

    def __init__(self, *, max_records: int = 10000) -> None:
        self._max_records = require_count("max_records", max_records)
        self._lock = threading.Lock()
        self._records: dict[str, ApprovalRecord] = {}
        self._by_call: dict[_CallKey, str] = {}
        self._finished: dict[str, None] = {}

    async def create(self, request: ApprovalRequest) -> ApprovalRecord:
        record = new_record(request)
        with self._lock:
            if (known := self._by_call.get(_key(request))) is not None:
                return _copy(self._records[known])
            if request.approval_id in self._records:
                raise id_taken(request.approval_id)
            if len(self._records) >= self._max_records:
                self._drop_one()
            self._records[request.approval_id] = record
            self._by_call[_key(request)] = request.approval_id
        return _copy(record)

    async def get(self, approval_id: str) -> ApprovalRecord:
        if (record := self._records.get(approval_id)) is None:
            raise not_found(approval_id)
        return _copy(record)

    async def find(self, run_id: str, call_id: str, *, owner: str = "") -> ApprovalRecord | None:
        with self._lock:
            known = self._by_call.get((owner, run_id, call_id))
            return None if known is None else _copy(self._records[known])

    async def list(
        self,
        status: ApprovalStatus | None = None,
        *,
        run_id: str | None = None,
        owner: str | None = None,
        rejoin_key: str | None = None,
        limit: int | None = None,
    ) -> builtins.list[ApprovalRecord]:
        with self._lock:
            found = [
                record
                for record in self._records.values()
                if run_id in (None, record.request.run_id)
                and status in (None, record.status)
                and owner in (None, record.request.caller.owner)
                and rejoin_key in (None, record.request.rejoin_key)
            ]
        return [_copy(record) for record in found[:limit]]

    async def in_doubt(self) -> builtins.list[ApprovalRecord]:
        with self._lock:
            return [_copy(record) for record in self._records.values() if record.in_doubt]

    async def purge(self, *, before: float | None = None, owner: str | None = None) -> int:
        with self._lock:
            doomed = [id for id in self._finished if is_purgeable(self._records[id], before, owner)]
            for approval_id in doomed:
                self._drop(approval_id)
        return len(doomed)

    async def _update(self, approval_id: str, change: Change) -> tuple[ApprovalRecord, bool]:
        with self._lock:
            if (record := self._records.get(approval_id)) is None:
                raise not_found(approval_id)
            if (changed := change(record)) is None:
                return _copy(record), False
            self._records[approval_id] = _copy(changed)
            if changed.finished:
                self._finished[approval_id] = None
            return _copy(changed), True

    def _drop_one(self) -> None:
        if not self._finished:
            raise store_full(self._max_records)
        self._drop(next(iter(self._finished)))

    def _drop(self, approval_id: str) -> None:
        del self._finished[approval_id]
        del self._by_call[_key(self._records.pop(approval_id).request)]


def _copy(record: ApprovalRecord) -> ApprovalRecord:
    # Records hold dicts, and a reader who changes one must not change what was approved.
    return record.model_copy(deep=True)
