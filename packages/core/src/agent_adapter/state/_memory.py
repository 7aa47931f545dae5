"""State in the memory of one process."""

from __future__ import annotations

import heapq
import json
import threading
import time
from bisect import bisect_right
from collections import OrderedDict
from collections.abc import Callable, Sequence

from agent_adapter._argument_types import checks_types
from agent_adapter._checks import require_count
from agent_adapter.errors import StateForgotten, StoreFull
from agent_adapter.runtime._fork import reset_after_fork

from ._port import Add, Check, Key, Page, Put, Record, Write, applied, checked_writes, cursor_of

_IndexName = tuple[str, str, str]
_SWEPT_PER_COMMIT = 32
_FILTER_BYTES = 1 << 25
_FILTER_PROBES = 8
_LARGE_BYTES = 4096


@checks_types
class MemoryStateStore:
    """A `StateStore` for one process, safe across its threads and event loops.

    When it holds `max_records`, it drops the least recently written record that may be shed, and
    answers that key with `StateForgotten` from then on. With none to shed it raises `StoreFull`.
    It does the same to keep those that may be shed, and are over 4 KiB, within `max_bytes`.

    Args:
        max_records: The most records to hold.
        max_bytes: The most bytes of large records that may be shed.
        clock: Gives the time, in seconds since 1970.
    """

    def __init__(
        self,
        *,
        max_records: int = 100_000,
        max_bytes: int = 64 << 20,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._max_records = require_count("max_records", max_records)
        self._spare_bytes = require_count("max_bytes", max_bytes)
        self._large: OrderedDict[Key, int] = OrderedDict()
        self._clock = clock
        self._records: dict[Key, Record] = {}  # bodies as JSON text, so that readers get copies
        self._indexes: dict[_IndexName, _Index] = {}
        self._sheddable: OrderedDict[Key, None] = OrderedDict()
        self._expiries: list[tuple[float, Key]] = []
        self._forgotten: _Filter | None = None
        reset_after_fork(self)

    def _reset(self) -> None:
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._records)

    def __bool__(self) -> bool:
        return True

    async def get(self, keys: Sequence[Key], /) -> list[Record | None]:
        with self._lock:
            now = self._clock()
            found = [self._live(key, now) for key in keys]
        return [record and _decoded(record) for record in found]

    async def commit(self, writes: Sequence[Write], /) -> bool:
        checked_writes(writes)
        with self._lock:
            now, changes, added = self._clock(), [], 0
            for write in writes:
                old = self._live(write.key, now)
                is_counted = old is not None and isinstance(write, Add)
                holds, new = applied(write, _decoded(old) if old and is_counted else old, now)
                if not holds:
                    return False
                if not isinstance(write, Check):
                    changes.append((write, new and new._replace(body=json.dumps(new.body))))
                    added += (new is not None) - (old is not None)
            self._sweep(now, _SWEPT_PER_COMMIT)
            if added > 0 and len(self._records) + added > self._max_records:
                self._make_room(added, now, {write.key for write in writes})
            for write, new in changes:
                if new is None:
                    self._remove(write.key)
                else:
                    self._insert(new, may_shed=isinstance(write, Put) and write.may_shed)
            while self._spare_bytes < 0 and len(self._large) > 1:  # the newest may be in use
                self._shed(next(iter(self._large)))
            return True

    async def find(
        self,
        kind: str,
        *,
        owner: str | None = None,
        label: str | None = None,
        after: str | None = None,
        limit: int = 100,
    ) -> Page:
        by = ("label", label) if label is not None else ("owner", owner)
        with self._lock:
            index = self._indexes.get((kind, "", "") if by[1] is None else (kind, by[0], by[1]))
            ids, following = ([], None) if index is None else index.page(after, limit)
            now = self._clock()
            found = [self._live(Key(kind, id), now) for id in ids]
        return Page([_decoded(r) for r in found if r and owner in (None, r.owner)], following)

    async def now(self) -> float:
        return self._clock()

    def _live(self, key: Key, now: float) -> Record | None:
        if (record := self._records.get(key)) is not None:
            return record if record.expires_at is None or record.expires_at > now else None
        if self._forgotten is not None and key in self._forgotten:
            raise StateForgotten(
                f"this process was short of memory and dropped what it knew of this {key.kind}, so "
                "it cannot go on: start a new run, or keep state in a store with Executor(state=)"
            )
        return None

    def _insert(self, record: Record, *, may_shed: bool) -> None:
        old = self._records.get(record.key)
        if old is None or old[3:6] != record[3:6]:  # owner, labels and order
            before, after = _index_entries(old), _index_entries(record)
            self._unlist(before - after)
            for name, cursor in after - before:
                if (index := self._indexes.get(name)) is None:
                    index = self._indexes[name] = _Index()
                index.add(cursor)
        self._records[record.key] = record
        self._sheddable.pop(record.key, None)
        self._spare_bytes += self._large.pop(record.key, 0)
        if may_shed:
            self._sheddable[record.key] = None
            if (size := len(record.body)) > _LARGE_BYTES:
                self._large[record.key] = size
                self._spare_bytes -= size
        if record.expires_at is not None:
            heapq.heappush(self._expiries, (record.expires_at, record.key))
            if len(self._expiries) > 2 * len(self._records) + 64:  # most are of older versions
                live = self._records.values()
                self._expiries = sorted((r.expires_at, r.key) for r in live if r.expires_at)

    def _remove(self, key: Key) -> None:
        self._sheddable.pop(key, None)
        self._spare_bytes += self._large.pop(key, 0)
        self._unlist(_index_entries(self._records.pop(key, None)))

    def _unlist(self, entries: set[tuple[_IndexName, str]]) -> None:
        for name, cursor in entries:
            if self._indexes[name].remove(cursor):
                del self._indexes[name]

    def _sweep(self, now: float, most: int) -> None:
        while most and self._expiries and self._expiries[0][0] <= now:
            expiry, key = heapq.heappop(self._expiries)
            if key in self._records and self._records[key].expires_at == expiry:
                self._remove(key)
            most -= 1

    def _make_room(self, needed: int, now: float, spared: set[Key]) -> None:
        self._sweep(now, len(self._expiries))
        while len(self._records) + needed > self._max_records:
            if (key := next((key for key in self._sheddable if key not in spared), None)) is None:
                raise StoreFull(
                    f"the memory store holds {self._max_records} records that are all in use: "
                    "raise max_records, or keep state in a file or a server with Executor(state=)"
                )
            self._shed(key)

    def _shed(self, key: Key) -> None:
        self._remove(key)
        self._forgotten = self._forgotten or _Filter()
        self._forgotten.add(key)


def _decoded(record: Record) -> Record:
    return record._replace(body=json.loads(record.body))


def _index_entries(record: Record | None) -> set[tuple[_IndexName, str]]:
    if record is None:
        return set()
    kind, cursor = record.key.kind, cursor_of(record)
    by_label = [(kind, "label", label) for label in record.labels]
    return {(name, cursor) for name in ((kind, "", ""), (kind, "owner", record.owner), *by_label)}


class _Index:
    """Cursors that are sorted only when they are read, so that a write takes constant time."""

    __slots__ = ("_cursors", "_sorted")

    def __init__(self) -> None:
        self._cursors: dict[str, None] = {}
        self._sorted: list[str] | None = None

    def add(self, cursor: str) -> None:
        self._cursors[cursor], self._sorted = None, None

    def remove(self, cursor: str) -> bool:
        """True if that was the last."""
        del self._cursors[cursor]
        return not self._cursors

    def page(self, after: str | None, limit: int) -> tuple[list[str], str | None]:
        if self._sorted is None or len(self._sorted) > 2 * len(self._cursors):
            self._sorted = sorted(self._cursors)
        start = 0 if after is None else bisect_right(self._sorted, after)
        cursors = self._sorted[start : start + limit]
        ids = [cursor.partition("\x1f")[2] for cursor in cursors if cursor in self._cursors]
        return ids, cursors[-1] if start + limit < len(self._sorted) else None


class _Filter:
    """A Bloom filter of a fixed size. It never misses a key that was added.

    After ten million keys it takes 2 in 100,000 others for added ones, which are then refused.
    """

    def __init__(self) -> None:
        self._bits = bytearray(_FILTER_BYTES)

    def add(self, key: Key) -> None:
        for bit in _bits_of(key):
            self._bits[bit >> 3] |= 1 << (bit & 7)

    def __contains__(self, key: Key) -> bool:
        return all(self._bits[bit >> 3] & 1 << (bit & 7) for bit in _bits_of(key))


def _bits_of(key: Key) -> list[int]:
    first, step = hash(key), hash(f"{key.id} {key.kind}") | 1
    return [(first + probe * step) % (_FILTER_BYTES * 8) for probe in range(_FILTER_PROBES)]
