"""What one call reads of the past and adds to it. Both hold only if nothing came between."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from typing import Any, NamedTuple

from agent_adapter import ToolResult
from agent_adapter.authoring import to_jsonable
from agent_adapter.errors import ToolFailed
from agent_adapter.runtime import quick_id
from agent_adapter.state import (
    Change,
    Check,
    Key,
    Put,
    Record,
    StateStore,
    Write,
    failing_closed,
    version_of,
)

from .series import HEAD, Place, kept_of

SEALED_AT = 16


class Addition(NamedTuple):
    place: Place
    entry: dict[str, Any]
    reads: set[tuple[str, ...]]


class Visit:
    """A series is a head, with its latest calls, and chunks of the calls that were sealed."""

    def __init__(self, store: StateStore, now: Callable[[], float]) -> None:
        self.store, self._now = store, now
        self.heads: dict[Key, Record | None] = {}
        self.additions: dict[Key, Addition] = {}
        self._placed: dict[object, Sequence[Addition]] = {}
        self.judges: dict[object, Callable[[], Awaitable[None]]] = {}
        """Each policy's way to decide the call again."""
        self.id = quick_id("")
        self.is_only_read = False
        self.approved = ""
        """How the call stood with its reviewer when the heads were read."""
        self._may_have_started = False

    def as_json(self) -> dict[str, Any]:
        """What `ending` needs, for a call that another process ends."""
        additions = [
            [place.key.id, place.owner, place.ttl, place.keep_s, one.entry, [*map(list, one.reads)]]
            for one in self.additions.values()
            for place in [one.place]
        ]
        return {"id": self.id, "is_only_read": self.is_only_read, "additions": additions}

    @classmethod
    def started_as(cls, data: dict[str, Any], store: StateStore, now: Callable[[], float]) -> Visit:
        visit = cls(store, now)
        visit.id, visit.is_only_read = data["id"], data["is_only_read"]
        visit._may_have_started = True
        for id, owner, ttl, keep_s, entry, reads in data["additions"]:
            place = Place(Key(HEAD, id), owner, ttl, keep_s)
            visit.additions[place.key] = Addition(place, entry, {*map(tuple, reads)})
        return visit

    async def read(self, *keys: Key) -> None:
        with failing_closed():
            self.heads |= zip(keys, await self.store.get(keys), strict=True)

    def head(self, key: Key) -> dict[str, Any]:
        record = self.heads[key]
        return {"epoch": quick_id(""), "chunks": 0, "tail": []} if record is None else record.body

    def place(self, policy: object, additions: Sequence[Addition], arguments: Any) -> None:
        """Replace a policy's additions, since a hook or a reviewer may change the arguments."""
        self._placed[policy], self.additions = additions, {}
        for addition in (one for placed in self._placed.values() for one in placed):
            place, reads = addition.place, addition.reads
            if (known := self.additions.get(place.key)) is not None:  # from another policy
                place, reads = place.kept_for(known.place.keep_s), reads | known.reads
            entry = addition.entry | {"args": kept_of(arguments, reads)}
            self.additions[place.key] = Addition(place, entry, reads)

    async def starting(self, is_retry: bool) -> tuple[Sequence[Write], None]:
        if is_retry or self._may_have_started:
            await self.read(*self.heads)
            for judge in self.judges.values():
                await judge()
        if unread := self.additions.keys() - self.heads.keys():
            await self.read(*unread)
        self._may_have_started = True
        writes: list[Write] = []
        for key, record in self.heads.items():
            if (addition := self.additions.get(key)) is None:
                writes.append(Check(key, version_of(record)))
            else:
                own = addition.entry | {"id": self.id, "running": True}
                writes.append(self._put(addition.place, [*self.others(key), own]))
        return writes, None

    def ending(self, result: ToolResult, has_returned: bool) -> Change[None]:
        """What counts is how the function ended: a hook can block its value, or hide its error."""
        has_value = has_returned or result.cached
        counts = has_value and (result.ok or not self.is_only_read)
        # A `ToolError` is the tool's word that it did nothing; a crash can come after the effect.
        is_cut_short = isinstance(result.exception, ToolFailed) or _timed_out(result.exception)
        may_have_acted = result.ok or result.status == "cancelled" or is_cut_short
        is_in_doubt = result.attempts and may_have_acted and not (has_value or self.is_only_read)

        async def end(is_retry: bool) -> tuple[Sequence[Write], None]:
            if not (self._may_have_started and self.additions) or is_in_doubt:
                return [], None
            await self.read(*self.additions)
            writes: list[Write] = []
            for key, addition in self.additions.items():
                if any(map(self._is_own, tail := self.head(key)["tail"])):
                    ended = [self._ended(addition, result)] if counts else []
                    tail = [new for old in tail for new in (ended if self._is_own(old) else [old])]
                    writes += self._sealing(addition.place, tail, may_seal=len(writes) < 2)
            return writes, None

        return end

    def others(self, key: Key) -> list[dict[str, Any]]:
        """The latest calls, without an earlier try of this one."""
        return [entry for entry in self.head(key)["tail"] if not self._is_own(entry)]

    def _is_own(self, entry: dict[str, Any]) -> bool:
        return entry.get("id") == self.id

    def _ended(self, addition: Addition, result: ToolResult) -> dict[str, Any]:
        paths = [path[1:] for path in addition.reads if path[:1] in ((), ("result",))]
        is_kept = paths and result.ok and result.value is not ...  # in a trial, it may be unknown
        kept = {"result": kept_of(to_jsonable(result.value), paths)} if is_kept else {}
        return addition.entry | kept

    def _sealing(self, place: Place, tail: list[dict[str, Any]], may_seal: bool) -> list[Write]:
        # A call in doubt is never sealed, which would make it one that succeeded.
        done = [entry for entry in tail if "running" not in entry]
        if len(done) < SEALED_AT or not may_seal:
            return [self._put(place, tail)]
        head = self.head(place.key)
        place = place.kept_for(head.get("keep_s"))
        chunk = place.chunk(head["epoch"], head["chunks"])
        running = [entry for entry in tail if "running" in entry]
        return [
            Put(chunk, done, owner=place.owner, ttl=place.ttl, may_shed=True),
            self._put(place, running, sealed=1),
        ]

    def _put(self, place: Place, tail: list[dict[str, Any]], sealed: int = 0) -> Put:
        head = self.head(place.key)
        place = place.kept_for(head.get("keep_s"))  # another policy may look further back
        if place.keep_s is not None:
            tail = [entry for entry in tail if entry["at"] > self._now() - place.keep_s]
        body = head | {"chunks": head["chunks"] + sealed, "tail": tail, "keep_s": place.keep_s}
        expect = version_of(self.heads[place.key])
        return Put(place.key, body, expect, owner=place.owner, ttl=place.ttl, may_shed=True)


def _timed_out(error: BaseException | None) -> bool:
    """By name, since the timeouts of the clients that tools use have no common base."""
    errors = () if error is None else (error, error.__cause__)
    return any("Timeout" in kind.__name__ for one in errors for kind in type(one).__mro__)
