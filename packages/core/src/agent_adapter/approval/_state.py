"""Approvals on a state store."""

from __future__ import annotations

import builtins
import itertools
import json
import logging
import time
from collections.abc import AsyncIterator, Sequence
from hashlib import sha256
from typing import Any

from agent_adapter import state as st
from agent_adapter._checks import require_amount, require_count, require_type
from agent_adapter._digest import digest
from agent_adapter.errors import ApprovalStoreCorrupt, StateForgotten
from agent_adapter.runtime._ids import ttl_of_run

from ._following import first_follow_ups, news_of
from ._records import ApprovalRecord, ApprovalRequest, ApprovalStatus, corrupt, verified
from ._store import Change, RecordStore, id_taken, is_purgeable, new_record, not_found, store_full

_STARTED = "started"
_POINTER = "call"
_log = logging.getLogger("agent_adapter.approval")
_arrivals = itertools.count()


class StateApprovalStore(RecordStore):
    """An `ApprovalStore` on any state store.

    A request is two records: itself, and a pointer to it under its caller, run and call id. When
    a request is dropped or expires its pointer stays, so that its call is never taken for new.

    Args:
        state: A file's path, a store's URL, or a store.
        max_records: Past this many, the request that finished first is dropped. An open one
            never is.
        ttl_s: A request expires this long after its last change, unless its call is in doubt.
        kind: Keeps these records apart from others in the store. The pointers are shared, so a
            call has one record at most, of any kind.
    """

    def __init__(
        self,
        state: st.StateLike,
        *,
        max_records: int | None = None,
        ttl_s: float | None = None,
        kind: str = "approval",
    ) -> None:
        self._most = None if max_records is None else require_count("max_records", max_records)
        self._ttl_s = None if ttl_s is None else require_amount("ttl_s", ttl_s)
        self._kind = require_type("kind", kind, str)
        self._count = st.Key(f"{kind}-count", "all")
        self.state = st.open_state(state)
        if kind == "approval":
            st.migrated(self.state, "approvals", self._from_format_1)

    async def create(self, request: ApprovalRequest) -> ApprovalRecord:
        return await self.restore(new_record(request))

    async def restore(self, record: ApprovalRecord) -> ApprovalRecord:
        """Store `record` as it is, or return the one that its owner, run and call id have.

        Args:
            record: The stored request.
        """
        return (await st.commit_all(self.state, [self.adding(record)]))[0][0]

    async def get(self, approval_id: str) -> ApprovalRecord:
        return _decoded(await self._stored(approval_id), approval_id)

    async def find(self, run_id: str, call_id: str, *, owner: str = "") -> ApprovalRecord | None:
        (pointer,) = await self.state.get([self.pointer(run_id, call_id, owner)])
        return await self.follow(pointer) if pointer and self.is_own(pointer) else None

    async def list(
        self,
        status: ApprovalStatus | None = None,
        *,
        run_id: str | None = None,
        owner: str | None = None,
        rejoin_key: str | None = None,
        limit: int | None = None,
    ) -> builtins.list[ApprovalRecord]:
        labels: Sequence[str | None] = [status, _STARTED] if status == "approved" else [status]
        if rejoin_key and owner is not None:
            labels = [_rejoin_label(owner, run_id, rejoin_key)]
        elif run_id is not None:
            labels = [digest(run_id)]
        found: dict[str, tuple[str, ApprovalRecord]] = {}
        for label in labels:
            goal = None if limit is None else len(found) + limit
            async for stored, record in self._readable(owner, label):
                if len(found) == goal:
                    break
                request = record.request
                given = ((status, record.status), (run_id, request.run_id))
                if all(a in (None, b) for a, b in (*given, (rejoin_key, request.rejoin_key))):
                    found[record.approval_id] = (stored.order, record)
        return [record for _, record in sorted(found.values(), key=lambda pair: pair[0])][:limit]

    async def page(
        self, status: ApprovalStatus, *, owner: str | None = None, start: int = 0, limit: int = 100
    ) -> builtins.list[tuple[int, ApprovalRecord]]:
        """The oldest `limit` records from the position `start` on, each after its own position.

        Args:
            status: The state of the records to list.
            owner: Keeps those of this caller.
            start: The position to start at.
            limit: The most to return.
        """
        found: dict[str, tuple[int, ApprovalRecord]] = {}
        for label in [status, _STARTED] if status == "approved" else [status]:
            goal = len(found) + limit
            async for stored, record in self._readable(owner, label, f"{start:023d}", limit):
                found[record.approval_id] = (int(stored.order), record)
                if len(found) == goal:
                    break
        return sorted(found.values(), key=lambda pair: pair[0])[:limit]

    async def in_doubt(self) -> builtins.list[ApprovalRecord]:
        return [record async for _, record in self._readable(None, _STARTED) if record.in_doubt]

    async def purge(self, *, before: float | None = None, owner: str | None = None) -> int:
        count = 0
        async for stored, record in self._readable(owner, None):
            if is_purgeable(record, before, owner):
                count += await self._drop(stored, keeps_pointer=False)
        async for pointer in st.scan(self.state, _POINTER, owner=owner):
            is_old = before is None or pointer.body["at"] < before
            if is_old and await self._pointed_at(pointer) is None:
                await self.state.commit([st.Delete(pointer.key, pointer.version)])
        return count

    def pointer(self, run_id: str, call_id: str, owner: str) -> st.Key:
        """The key of a call's pointer, for a reader who gets it together with other records.

        Args:
            run_id: The id of the run.
            call_id: The id of the call.
            owner: The caller, as `ToolContext.owner` names it.
        """
        return st.Key(_POINTER, digest([owner, run_id, call_id]))

    def is_own(self, pointer: st.Record) -> bool:
        """Whether `pointer` leads to a record of this store's kind.

        Args:
            pointer: The record under the key that `pointer()` gives.
        """
        return _target(pointer).kind == self._kind

    async def follow(self, pointer: st.Record | None) -> ApprovalRecord | None:
        """The record that `pointer` leads to, unless that is gone.

        Args:
            pointer: The record under the key that `pointer()` gives, if there is one.
        """
        if pointer is None or (stored := await self._pointed_at(pointer)) is None:
            return None
        return _decoded(stored, pointer.body["id"])

    def adding(self, record: ApprovalRecord) -> st.Change[tuple[ApprovalRecord, bool]]:
        """`restore` as part of a larger commit. It gives the record, and whether it is new.

        Args:
            record: The stored request.
        """
        request = record.request
        keys = [self._pointer_of(request), self._key(request.approval_id), self._count]

        async def add(is_retry: bool) -> tuple[Sequence[st.Write], tuple[ApprovalRecord, bool]]:
            pointer, taken, count = await self.state.get(keys)
            if (known := await self.follow(pointer)) is not None:
                return [], (known, False)
            if taken is not None:
                if not is_retry:  # perhaps it was added between the reads of two keys
                    return await add(True)
                raise id_taken(request.approval_id)
            born = int((request.created_at or time.time()) * 1e6)
            order = f"{born:017d}{next(_arrivals) % 10**6:06d}"
            body = {"pointer": st.version_of(pointer), "is_counted": self._most is not None}
            writes = self._writes(st.Record(keys[1], st.ABSENT, body, order=order), None, record)
            writes += first_follow_ups(request) if record.decision is None else ()
            if self._most is not None:
                for _ in range((count.body if count else 0) - self._most + 1):
                    await self._drop_oldest(self._most)
                writes.append(st.Add(self._count, 1, self._most))
            return writes, (record, True)

        return add

    def changing(self, approval_id: str, change: Change) -> st.Change[tuple[ApprovalRecord, bool]]:
        """A change to a record as part of a larger commit; see `RecordStore`.

        Args:
            approval_id: The id of the request for approval.
            change: Gets the record, and returns the new one or None to leave it.
        """

        async def write(is_retry: bool) -> tuple[Sequence[st.Write], tuple[ApprovalRecord, bool]]:
            stored = await self._stored(approval_id)
            if (changed := change(record := _decoded(stored, approval_id))) is None:
                return [], (record, False)
            news = await news_of(self.state, record, changed)
            return self._writes(stored, record, changed) + news, (changed, True)

        return write

    def forgetting(self, approval_id: str) -> st.Change[bool]:
        """The change that deletes a call in doubt, so that it is new if it comes back.

        Args:
            approval_id: The id of the request for approval.
        """

        async def forget(is_retry: bool) -> tuple[Sequence[st.Write], bool]:
            (stored,) = await self.state.get([self._key(approval_id)])
            if stored is None or not (record := _decoded(stored, approval_id)).in_doubt:
                return [], False
            pointer = st.Delete(self._pointer_of(record.request), stored.body["pointer"])
            return [st.Delete(stored.key, stored.version), pointer], True

        return forget

    def deleting(self, stored: st.Record) -> builtins.list[st.Write]:
        """The writes that delete a request in any state, and leave its pointer.

        Args:
            stored: The request as the state store holds it.
        """
        writes: builtins.list[st.Write] = [st.Delete(stored.key, stored.version)]
        if ended := stored.body.get("ended"):
            writes.append(st.Delete(st.Key(f"{self._kind}-ended", stored.key.id), ended))
        return [*writes, st.Add(self._count, -1)] if stored.body.get("is_counted") else writes

    async def _update(self, approval_id: str, change: Change) -> tuple[ApprovalRecord, bool]:
        return (await st.commit_all(self.state, [self.changing(approval_id, change)]))[0]

    def _writes(
        self, stored: st.Record, old: ApprovalRecord | None, new: ApprovalRecord
    ) -> builtins.list[st.Write]:
        request, body, writes = new.request, dict(stored.body), builtins.list[st.Write]()
        owner = request.caller.owner
        # Not `in_doubt`: a reopened call may have had its effect too.
        ttl = self._ttl_s if new.finished or not new.starts else None
        may_shed = new.finished and not body["is_counted"]
        if old is None or may_shed or ttl is not None or stored.expires_at is not None:
            pointer = self._pointing(request, body["pointer"], ttl, may_shed=may_shed)
            body["pointer"] = pointer.version
            writes.append(pointer)
        if body["is_counted"] and new.finished and "ended" not in body:
            ended = st.Key(f"{self._kind}-ended", stored.key.id)
            writes.append(mark := st.Put(ended, None, owner=owner, order=f"{time.time_ns():020d}"))
            body["ended"] = mark.version
        body["record"] = json.dumps(new.model_dump(mode="json"))
        body["checksum"] = _checksum(body["record"])
        labels = [_STARTED if new.in_doubt else new.status, digest(request.run_id)]
        if key := request.rejoin_key:
            labels += [_rejoin_label(owner, run, key) for run in (request.run_id, None)]
        kept: dict[str, Any] = {"owner": owner, "ttl": ttl, "may_shed": may_shed}
        put = st.Put(
            stored.key, body, stored.version, labels=(*labels,), order=stored.order, **kept
        )
        return [put, *writes]

    def _from_format_1(self, old: st.OldRecord) -> builtins.list[st.Write]:
        (row,) = old.rows
        key, end = self._key(row["approval_id"]), row.get("expires_at")
        if (ttl := None if end is None else end - time.time()) is not None and ttl <= 0:
            return []
        names = (row["run_id"], row["call_id"], row["owner"])
        try:
            record = _decoded(st.Record(key, st.ABSENT, row, row["owner"]))
            request = record.request
            if (request.run_id, request.call_id, record.status) != (*names[:2], row["status"]):
                raise corrupt(record.approval_id, "its columns do not match its record")
        except ApprovalStoreCorrupt:
            # It is moved all the same, so that its call is still refused and not taken for new.
            _log.warning("%s is damaged: it is kept, and its call is refused", old.id)
            pointer = {"id": row["approval_id"], "at": time.time()}
            return [
                st.Put(key, {"damaged": repr(row)}, owner=row["owner"], labels=("pending",)),
                st.Put(self.pointer(*names), pointer, owner=row["owner"]),
            ]
        order = f"{int(request.created_at * 1e6):017d}{int(row.get('position', 0)) % 10**6:06d}"
        body = {"pointer": st.ABSENT, "is_counted": self._most is not None}
        # It keeps its own expiry, whatever the `ttl_s` of the store that happens to move it.
        mover = StateApprovalStore(self.state, ttl_s=ttl)
        writes = mover._writes(st.Record(key, st.ABSENT, body, order=order), None, record)
        return writes if self._most is None else [*writes, st.Add(self._count, 1)]

    def _pointing(
        self, request: ApprovalRequest, expect: str, record_ttl: float | None, *, may_shed: bool
    ) -> st.Put:
        run_ttl = ttl_of_run(request.run_id)
        return st.Put(
            self._pointer_of(request),
            {"kind": self._kind, "id": request.approval_id, "at": time.time()},
            expect,
            owner=request.caller.owner,
            ttl=None if record_ttl is None or run_ttl is None else max(record_ttl + 60, run_ttl),
            may_shed=may_shed,
        )

    async def _drop_oldest(self, most: int) -> None:
        async for ended in st.scan(self.state, f"{self._kind}-ended"):
            (stored,) = await self.state.get([st.Key(self._kind, ended.key.id)])
            try:
                if stored is not None and await self._drop(stored, keeps_pointer=True):
                    return
            except ApprovalStoreCorrupt:
                continue
        raise store_full(most)

    async def _drop(self, stored: st.Record, *, keeps_pointer: bool) -> bool:
        request, body = _decoded(stored).request, stored.body
        pointer = (
            self._pointing(request, body["pointer"], 0, may_shed=True)
            if keeps_pointer
            else st.Delete(self._pointer_of(request), body["pointer"])
        )
        return await self.state.commit([*self.deleting(stored), pointer])

    async def _pointed_at(self, pointer: st.Record) -> st.Record | None:
        try:
            return (await self.state.get([_target(pointer)]))[0]
        except StateForgotten:  # as after an expiry, the pointer still shows that there was a call
            return None

    async def _stored(self, approval_id: str) -> st.Record:
        (stored,) = await self.state.get([self._key(approval_id)])
        if stored is None:
            raise not_found(approval_id)
        return stored

    async def _readable(
        self, owner: str | None, label: str | None, after: str | None = None, step: int = 100
    ) -> AsyncIterator[tuple[st.Record, ApprovalRecord]]:
        records = st.scan(self.state, self._kind, owner=owner, label=label, after=after, step=step)
        async for stored in records:
            try:
                record = _decoded(stored)
            except ApprovalStoreCorrupt as error:  # it must not hide a reviewer's whole inbox
                _log.warning("left out of the list: %s", error)
                continue
            yield stored, record

    def _key(self, approval_id: str) -> st.Key:
        return st.Key(self._kind, digest(approval_id))

    def _pointer_of(self, request: ApprovalRequest) -> st.Key:
        return self.pointer(request.run_id, request.call_id, request.caller.owner)


def _target(pointer: st.Record) -> st.Key:
    return st.Key(pointer.body.get("kind", "approval"), digest(pointer.body["id"]))


def _rejoin_label(owner: str, run_id: str | None, rejoin_key: str) -> str:
    return digest([owner, run_id, rejoin_key])


def _checksum(text: str) -> str:
    return sha256(text.encode()).hexdigest()


def _decoded(stored: st.Record, approval_id: str = "") -> ApprovalRecord:
    name = approval_id or stored.key.id
    try:
        if _checksum(stored.body["record"]) != stored.body["checksum"]:
            raise corrupt(name, "it does not match its checksum")
        record = ApprovalRecord.model_validate(json.loads(stored.body["record"]))
    except (ValueError, TypeError, KeyError, AttributeError):
        raise corrupt(name, "it is not a valid record") from None
    if (digest(record.approval_id), record.request.caller.owner) != (stored.key.id, stored.owner):
        raise corrupt(name, "its key does not match its record")
    return verified(record)
