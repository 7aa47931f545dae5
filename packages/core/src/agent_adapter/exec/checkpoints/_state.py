"""Durable runs on a state store."""

from __future__ import annotations

import builtins
import json
import math
import time
from collections.abc import AsyncIterator, Sequence
from functools import lru_cache
from typing import Any

from agent_adapter import state as st
from agent_adapter._digest import digest
from agent_adapter.errors import CheckpointStoreCorrupt
from agent_adapter.runtime._ids import quick_id

from ._store import FINISHED, RunStatus, StoredRun, exists, not_found, taken_over

_HEAD, _PART, _PURGED = "checkpoint", "checkpoint-part", "checkpoint-purged"
_PARTS_PER_READ = 100
_TAIL_CHARACTERS = 1500
_HEADS_REMEMBERED = 4096
_CLOCK_GOOD_FOR_S = 60.0
_SAME_CLOCK_S = 0.1
_label_of = lru_cache(maxsize=256)(digest)


class StateCheckpointStore:
    """A `CheckpointStore` on any state store.

    A run is a head and parts, so that a write never rereads or rewrites the run. While it is
    running, its last few entries stay in the head, so that most steps write one record. Leases
    follow the store's clock.

    Args:
        state: A file's path, a store's URL or a store.
    """

    def __init__(self, state: st.StateLike) -> None:
        self.state = st.migrated(st.open_state(state), "checkpoints", _from_format_1)
        self._heads: dict[st.Key, st.Record] = {}  # as last seen; the commit proves them
        self._clock = (0.0, -math.inf)  # the store's time, at a time of the monotonic clock

    async def create(self, run: StoredRun, entries: Sequence[str]) -> None:
        first = _unwritten(run, quick_id(""))
        if not await self._write(first, run, entries, await self._ahead()):
            raise exists(run)

    async def load(self, run_id: str, *, owner: str = "") -> tuple[StoredRun, builtins.list[str]]:
        while (head := await self._read(head_key(run_id, owner))) is not None:
            run, keys, parts = _run_in(head, await self._ahead(0)), _part_keys(head), []
            for start in range(0, len(keys), _PARTS_PER_READ):
                parts += await self.state.get(keys[start : start + _PARTS_PER_READ])
            # A part that is missing under the same head is damage, which the seal shows.
            if None not in parts or await self._read(head.key) == head:
                texts = (part.body for part in parts if part and isinstance(part.body, list))
                return run, [*(entry for some in texts for entry in some), *_tail_of(head)]
        raise not_found(run_id)

    async def claim(
        self, run: StoredRun, *, lease_until: float, expired_by: float | None = None
    ) -> bool:
        while (head := await self._read(head_key(run.run_id, run.owner))) is not None:
            held = _run_in(head, ahead := await self._ahead(0))
            is_free = expired_by is None or held.lease_until <= expired_by
            if held.epoch != run.epoch or not is_free:
                break
            claimed = held.model_copy(update={"epoch": run.epoch + 1, "lease_until": lease_until})
            if await self._write(head, claimed, (), ahead):
                return True
        return False

    async def append(self, run: StoredRun, entries: Sequence[str]) -> None:
        key = head_key(run.run_id, run.owner)
        head, start = self._heads.get(key), run.length - len(entries)
        if head is None or (head.body["epoch"], head.body["length"]) != (run.epoch, start):
            head = await self._read(key)
        while head is not None and head.body["epoch"] == run.epoch:
            if head.body["length"] > run.length:  # a late copy of an earlier write
                return
            unwritten = entries[max(head.body["length"] - start, 0) :]
            if await self._write(head, run, unwritten, await self._ahead()):
                return
            head = await self._read(key)
        raise taken_over(run)

    async def list(
        self,
        status: RunStatus | None = None,
        *,
        name: str | None = None,
        run_id: str | None = None,
    ) -> builtins.list[StoredRun]:
        found = [
            run
            async for _, run in self._runs(None, status if run_id is None else digest(run_id))
            if status in (None, run.status) and name in (None, run.name)
        ]
        return sorted(found, key=lambda run: run.updated_at)

    async def purge(self, *, before: float | None = None, owner: str | None = None) -> int:
        count = 0
        for status in FINISHED:
            async for head, run in self._runs(owner, status):
                if before is None or run.updated_at < before:
                    count += await self._unlist(head)
        await self._delete_parts()
        return count

    async def _unlist(self, head: st.Record) -> bool:
        """Delete a head. It leaves a note, so that its parts go even if this worker dies."""
        note = st.Put(st.Key(_PURGED, head.body["serial"]), head.body, owner=head.owner)
        return await self.state.commit([st.Delete(head.key, head.version), note])

    async def _delete_parts(self) -> None:
        def delete(*records: st.Record | None) -> tuple[builtins.list[st.Write], None]:
            return [st.Delete(record.key, record.version) for record in records if record], None

        async for note in st.scan(self.state, _PURGED):
            keys = [*_part_keys(note), note.key]
            for start in range(0, len(keys), st.MAX_WRITES):
                await st.update(self.state, keys[start : start + st.MAX_WRITES], delete)

    async def _runs(
        self, owner: str | None, label: str | None
    ) -> AsyncIterator[tuple[st.Record, StoredRun]]:
        ahead = await self._ahead(0)
        async for head in st.scan(self.state, _HEAD, owner=owner, label=label):
            yield head, _run_in(head, ahead)

    async def _read(self, key: st.Key) -> st.Record | None:
        (head,) = await self.state.get([key])
        if head is not None:
            _run_in(head, 0.0)
            self._remember(head)
        return head

    async def _write(
        self, head: st.Record, run: StoredRun, entries: Sequence[str], ahead: float
    ) -> bool:
        writes = _writes(head, run, entries, ahead)
        if is_made := await self.state.commit(writes):
            self._remember(st.Record(head.key, writes[-1].version, writes[-1].body))
        return is_made

    def _remember(self, head: st.Record) -> None:
        if len(self._heads) >= _HEADS_REMEMBERED:
            self._heads = {}
        self._heads[head.key] = head

    async def _ahead(self, good_for_s: float = _CLOCK_GOOD_FOR_S) -> float:
        """By how many seconds the store's clock is ahead of this worker's."""
        if time.monotonic() - self._clock[1] >= good_for_s:
            self._clock = (await self.state.now(), time.monotonic())
        ahead = self._clock[0] + time.monotonic() - self._clock[1] - time.time()
        return ahead if abs(ahead) > _SAME_CLOCK_S else 0.0


@lru_cache(maxsize=256)
def head_key(run_id: str, owner: str) -> st.Key:
    return st.Key(_HEAD, digest([owner, run_id]))


def _unwritten(run: StoredRun, serial: str) -> st.Record:
    """`serial` tells its parts from those of a purged run with the same id."""
    return st.Record(head_key(run.run_id, run.owner), st.ABSENT, {"serial": serial, "parts": 0})


def _part_keys(head: st.Record) -> list[st.Key]:
    return [st.Key(_PART, f"{head.body['serial']}:{n}") for n in range(head.body["parts"])]


def _writes(head: st.Record, run: StoredRun, entries: Sequence[str], ahead: float) -> list[st.Put]:
    """Those that make `run` the head and add `entries`; the head's comes last."""
    serial, parts = head.body["serial"], head.body["parts"]
    tail, writes = [*_tail_of(head), *entries], []
    is_under_way = parts and run.status == "running"
    if tail and not (is_under_way and sum(map(len, tail)) <= _TAIL_CHARACTERS):
        writes.append(st.Put(st.Key(_PART, f"{serial}:{parts}"), tail, owner=run.owner))
        tail, parts = [], parts + 1
    body = vars(run) | {"serial": serial, "parts": parts, "tail": tail}
    body["lease_until"] = run.lease_until and run.lease_until + ahead
    labels = (run.status, _label_of(run.run_id))
    return [*writes, st.Put(head.key, body, head.version, owner=run.owner, labels=labels)]


def _tail_of(head: st.Record) -> list[str]:
    """The entries that are in no part yet."""
    tail: list[str] = head.body.get("tail", [])
    return tail


def _run_in(head: st.Record, ahead: float) -> StoredRun:
    try:
        if not isinstance(head.body["parts"], int) or not isinstance(head.body["serial"], str):
            raise TypeError
        if not isinstance(tail := _tail_of(head), list) or {*map(type, tail)} - {str}:
            raise TypeError
        return _run_of(head.body, ahead)
    except (ValueError, LookupError, TypeError):
        name = head.body.get("run_id") if isinstance(head.body, dict) else head.key.id
        raise CheckpointStoreCorrupt(f"the head of run {name!r} is damaged") from None


def _run_of(fields: dict[str, Any], ahead: float) -> StoredRun:
    given = {name: fields[name] for name in StoredRun.model_fields}
    lease = float(given["lease_until"])
    return StoredRun.model_validate(given | {"lease_until": lease and lease - ahead})


def _from_format_1(old: st.OldRecord) -> list[st.Put]:
    (row,) = old.rows
    run = _run_of(row | {"waiting": json.loads(row["waiting"])}, 0.0)
    entries = [str(part["entry"]) for part in sorted(old.parts, key=lambda part: part["position"])]
    return _writes(_unwritten(run, digest(old.id)), run, entries, 0.0)
