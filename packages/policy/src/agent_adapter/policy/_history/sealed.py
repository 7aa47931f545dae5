"""The older calls of a series, which never change, so a worker reads and indexes each once."""

from __future__ import annotations

import threading
from bisect import bisect_left, bisect_right
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from decimal import Decimal
from itertools import chain
from typing import Any, NamedTuple

from agent_adapter.state import StateStore

from .._language.case import Case
from .._language.narrowing import Indexed, Narrowing
from .._language.past import Use
from .._language.values import EXACT, NULL, NUMBER, TEXT, Undecided, as_number, kind_of
from .series import Place

_MAX_SERIES = 1000
_CHUNKS_AT_ONCE = 50
_ALL = ("all", None)


class Earlier(NamedTuple):
    chunk: int
    at: float
    names: tuple[str | None, ...]
    fields: dict[str, Any]
    """As a condition sees it."""


def earlier(entry: dict[str, Any], chunk: int = 0, not_before: float = 0.0) -> Earlier:
    own = {"tool": entry["tool"], "at": datetime.fromtimestamp(entry["at"], UTC)}
    own |= {"result": entry["result"]} if "result" in entry else {}
    names = (entry["tool"], entry.get("original"))
    return Earlier(chunk, max(entry["at"], not_before), names, own | entry["args"])


class _Bucket:
    """Calls in the order in which they were sealed, with running totals."""

    def __init__(self) -> None:
        self.calls: list[Earlier] = []
        self.totals = [Decimal(0)]

    def add(self, call: Earlier, amount: Decimal | None) -> None:
        self.totals.append(EXACT.add(self.totals[-1], amount or 0))
        self.calls.append(call)

    def span(self, since: float, chunks: int) -> range:
        end = bisect_left(self.calls, chunks, key=lambda call: call.chunk)
        return range(min(bisect_right(self.calls, since, key=lambda call: call.at), end), end)


class _Index:
    """The calls of one `calls(...)` that pass a narrowing, by its key."""

    def __init__(self, use: Use, narrowing: Narrowing | None) -> None:
        self._use, self._narrowing = use, narrowing
        self.read = 0
        self.buckets: dict[tuple[str, Any], _Bucket] = {}
        self.kinds: set[str] = set()
        self.doubtful = _Bucket()
        """Those for which the narrowing is undecided, which the whole generator has to see."""

    def add(self, call: Earlier) -> None:
        if not self._use.names(*call.names):
            return
        key, amount = _ALL, None
        if (narrowing := self._narrowing) is not None:
            (case := Case({})).names = {narrowing.name: call.fields}
            try:
                if not all(test(case) for test in narrowing.tests):
                    return
                key = _ALL if narrowing.key is None else _key_of(narrowing.key(case))
                if narrowing.amount and (amount := as_number(narrowing.amount(case))) is None:
                    raise Undecided
            except Undecided:
                self.doubtful.add(call, None)
                return
        self.kinds.add(key[0])
        (self.buckets.get(key) or self.buckets.setdefault(key, _Bucket())).add(call, amount)


def _key_of(value: Any) -> tuple[str, Any]:
    kind = kind_of(value)
    return kind, value if kind == TEXT else as_number(value)


class Sealed:
    def __init__(self, epoch: str) -> None:
        self.epoch, self.chunks = epoch, 0
        self._calls: list[Earlier] = []
        self._indexes: dict[tuple[Use, Narrowing | None], _Index] = {}
        self._lock = threading.Lock()

    async def catch_up(self, store: StateStore, place: Place, chunks: int, now: float) -> None:
        """Read the chunks that are new here, from the newest back to the first that has expired."""
        known, found = self.chunks, list[tuple[int, Any]]()
        for end in range(chunks, known, -_CHUNKS_AT_ONCE):
            numbers = range(end - 1, max(end - _CHUNKS_AT_ONCE, known) - 1, -1)
            records = await store.get([place.chunk(self.epoch, number) for number in numbers])
            found += [(n, r.body) for n, r in zip(numbers, records, strict=True) if r is not None]
            if not any(records):
                break
        with self._lock:
            for number, entries in reversed(found):
                for entry in entries if number >= self.chunks else ():
                    # A slow call is sealed after later ones, and must keep the times in order.
                    latest = self._calls[-1].at if self._calls else 0.0
                    self._calls.append(earlier(entry, number, latest))
            self.chunks = max(self.chunks, chunks)
            if place.keep_s is not None:
                old = bisect_left(self._calls, now - place.keep_s - 60, key=lambda call: call.at)
                if 2 * old > len(self._calls):
                    self._calls, self._indexes = self._calls[old:], {}

    def index(self, use: Use, narrowing: Narrowing | None) -> _Index:
        with self._lock:
            if (index := self._indexes.get((use, narrowing))) is None:
                index = self._indexes[use, narrowing] = _Index(use, narrowing)
            for call in self._calls[index.read :]:
                index.add(call)
            index.read = len(self._calls)
            return index


class Shelf:
    """The sealed calls of the series that a policy has read most recently."""

    def __init__(self) -> None:
        self._series: OrderedDict[tuple[str, str], Sealed] = OrderedDict()
        self._lock = threading.Lock()

    def sealed(self, place: Place, epoch: str) -> Sealed:
        with self._lock:
            key = (place.key.id, epoch)
            found = self._series.setdefault(key, Sealed(epoch))
            self._series.move_to_end(key)
            if len(self._series) > _MAX_SERIES:
                self._series.popitem(last=False)
            return found


class Calls(Indexed):
    """The value of `calls(...)`: sealed calls after `since`, and then the latest ones."""

    def __init__(
        self, use: Use, since: float, sealed: Sealed, chunks: int, latest: Sequence[Earlier]
    ) -> None:
        self._use, self._since, self._sealed, self._chunks = use, since, sealed, chunks
        self._latest = [c.fields for c in latest if c.at > since and use.names(*c.names)]
        self._all = sealed.index(use, None).buckets.get(_ALL) or _Bucket()
        self._span = self._all.span(since, chunks)

    def __len__(self) -> int:
        return len(self._span) + len(self._latest)

    def __getitem__(self, at: Any) -> Any:
        at = range(len(self))[at]
        older = len(self._span)
        return self._all.calls[self._span[at]].fields if at < older else self._latest[at - older]

    def __iter__(self) -> Iterator[Any]:
        yield from self._fields(self._all)
        yield from self._latest

    def narrowed(self, narrowing: Narrowing, key: Any) -> tuple[Decimal | None, Iterator[Any]]:
        index = self._sealed.index(self._use, narrowing)
        wanted = _ALL if narrowing.key is None else _key_of(key)
        # Between kinds, == has rules of its own, such as that a number equals its digits.
        if wanted is not _ALL and (
            wanted[0] not in (TEXT, NUMBER) or index.kinds - {wanted[0], NULL}
        ):
            return None, iter(self)
        bucket, total = index.buckets.get(wanted) or _Bucket(), None
        if narrowing.amount is not None:
            span = bucket.span(self._since, self._chunks)
            total = EXACT.subtract(bucket.totals[span.stop], bucket.totals[span.start])
        rest = (index.doubtful,) if total is not None else (bucket, index.doubtful)
        return total, chain(*map(self._fields, rest), self._latest)

    def _fields(self, bucket: _Bucket) -> Iterator[Any]:
        return (bucket.calls[at].fields for at in bucket.span(self._since, self._chunks))
