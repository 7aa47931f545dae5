"""One thread's records in a state store: its head, its earlier snapshots and its artifacts."""

from __future__ import annotations

import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from pydantic import ValidationError

from agent_adapter.authoring import require_type
from agent_adapter.cache import digest
from agent_adapter.errors import ConfigError
from agent_adapter.runtime import new_id
from agent_adapter.state import (
    MAX_WRITES,
    Delete,
    Key,
    Put,
    Record,
    StateStore,
    Write,
    failing_closed,
    scan,
    update,
    version_of,
)
from agent_adapter.stores.base import other_format

from . import _transcripts
from ._errors import ThreadConflict
from ._thread import Thread
from ._transcripts import PART, Mark

HEAD, SNAPSHOT, OPEN, STEP = "thread", "thread-snapshot", "thread-open", "thread-step"
ARTIFACT, ARTIFACT_VERSION = "artifact", "artifact-version"
ANSWER = "thread-answer"
_FORGOTTEN = "thread-forgotten"
_MAX_NAME = 256

Commit = Callable[[Sequence[Write]], Awaitable[bool]]


def checked_name(what: str, name: str) -> str:
    if not 0 < len(require_type(what, name, str)) <= _MAX_NAME or not name.isprintable():
        raise ConfigError(f"{what} must be 1 to {_MAX_NAME} printable characters")
    return name


class ThreadRecords:
    """Each record has the thread's `key` as a label, by which it is found to be erased."""

    def __init__(self, state: StateStore, owner: str, thread_id: str, max_snapshots: int) -> None:
        self.state, self.owner, self.id = state, owner, thread_id
        self.key = thread_key(thread_id, owner)
        self._max_snapshots = max_snapshots

    def put(self, kind: str, id: str, body: Any, old: Record | None = None, **more: Any) -> Put:
        return Put(
            Key(kind, id), body, version_of(old), owner=self.owner, labels=(self.key,), **more
        )

    async def load(self) -> Thread | None:
        """The latest snapshot, if there is one."""
        (head,) = await self._get(HEAD)
        return head and await self._thread(head.body)

    async def opening(self) -> tuple[Thread, dict[str, Any]]:
        """The thread that a turn starts from, and the turns that have effects and no end yet."""
        head, unended = await self._get(HEAD, OPEN)
        if head is not None:
            thread = await self._thread(head.body)
        else:
            (forgotten,) = await self._get(_FORGOTTEN)
            thread = Thread(
                id=self.id, owner=self.owner, untrusted=forgotten.body if forgotten else ()
            )
        return thread, unended.body if unended else {}

    async def unended(self) -> dict[str, Any]:
        (record,) = await self._get(OPEN)
        return record.body if record else {}

    async def history(self, count: int) -> list[Thread]:
        (head,) = await self._get(HEAD)
        if head is None:
            return []
        last = head.body["thread"]["version"]
        versions = range(max(last - min(count, self._max_snapshots), 0) + 1, last)
        with failing_closed():
            found = await self.state.get([snapshot_key(head.body["life"], v) for v in versions])
        return [await self._thread(record.body) for record in (*found, head) if record]

    async def save(self, thread: Thread, commit: Commit | None = None) -> Thread:
        saved = thread.model_copy(update={"version": thread.version + 1, "updated_at": time.time()})
        (head,) = await self._get(HEAD)
        changed = ThreadConflict(
            f"thread {thread.id!r} has changed since version {thread.version}: load it again"
        )
        if thread.version != (head.body["thread"]["version"] if head else 0):
            raise changed
        stored = (await self._thread(head.body)).messages if head else ()
        is_extension = head is not None and thread.messages[: len(stored)] == stored
        before = Mark(*head.body["mark"]) if head and is_extension else Mark(new_id())
        added = thread.messages[len(stored) if is_extension else 0 :]
        mark, parts = _transcripts.extended(before, added, self.owner, self.key)
        life = head.body["life"] if head else new_id()
        writes: list[Write] = [self.put(HEAD, self.key, body_of(saved, life, mark), head), *parts]
        with failing_closed():
            shifts, unused = await self._shifting(head, is_extension) if head else ([], "")
            if not await (commit or self.state.commit)([*writes, *shifts]):
                raise changed
            _transcripts.remember(before, mark, added)
            if unused:
                await self.delete(await self.labelled(PART, unused))
        return saved

    async def erase(self, *, keeps_mark: bool = False) -> bool:
        """With `keeps_mark`, a thread that waits is left, and an untrusted mark outlasts it."""

        def drop_head(
            head: Record | None, unended: Record | None, forgotten: Record | None
        ) -> tuple[list[Write], bool | None]:
            thread = head.body["thread"] if head else {}
            if keeps_mark and (unended or thread.get("parked")):
                return [], None
            writes: list[Write] = [Delete(r.key, r.version) for r in (head, unended) if r]
            if keeps_mark and (mark := thread.get("untrusted")):
                writes.append(self.put(_FORGOTTEN, self.key, mark, forgotten, may_shed=True))
            elif forgotten and not keeps_mark:
                writes.append(Delete(forgotten.key, forgotten.version))
            return writes, head is not None

        kinds = (PART, SNAPSHOT, STEP, ANSWER, ARTIFACT, ARTIFACT_VERSION)
        with failing_closed():
            # Listed first, so that a new thread under the same id keeps what it stores.
            rest = [record for kind in kinds for record in await self.labelled(kind, self.key)]
            keys = [Key(kind, self.key) for kind in (HEAD, OPEN, _FORGOTTEN)]
            if (had_head := await update(self.state, keys, drop_head)) is None:
                return False
            await self.delete(rest)
        return had_head or bool(rest)

    async def delete(self, records: Sequence[Record]) -> None:
        for first in range(0, len(records), MAX_WRITES):
            some = [Delete(r.key, r.version) for r in records[first : first + MAX_WRITES]]
            if not await self.state.commit(some):
                for write in some:
                    await self.state.commit([write])
        for record in records:
            if record.key.kind == PART:
                _transcripts.forget(record.key.id.partition(".")[0])

    async def labelled(self, kind: str, label: str) -> list[Record]:
        return [record async for record in scan(self.state, kind, label=label)]

    async def _shifting(self, head: Record, is_extension: bool) -> tuple[list[Write], str]:
        """The writes that make `head` an earlier snapshot, and any transcript left unused."""
        life, version = head.body["life"], head.body["thread"]["version"]
        body = head.body | {"ends_transcript": not is_extension}
        writes: list[Write] = []
        if self._max_snapshots > 1:
            writes.append(self.put(*snapshot_key(life, version), body))
            oldest = version + 1 - self._max_snapshots
            (old,) = await self.state.get([snapshot_key(life, oldest)]) if oldest > 0 else [None]
            if old is None:
                return writes, ""
            body = old.body
            writes.append(Delete(old.key, old.version))
        return writes, body["mark"][0] if body["ends_transcript"] else ""

    async def _get(self, *kinds: str) -> list[Record | None]:
        with failing_closed():
            return await self.state.get([Key(kind, self.key) for kind in kinds])

    async def _thread(self, body: Any) -> Thread:
        with failing_closed(), _readable(self.id):
            if (found := body["thread"]["format"]) != 1:
                raise other_format(f"thread {self.id!r}", found, 1)
            messages = await _transcripts.read(self.state, Mark(*body["mark"]))
            return Thread.model_validate(body["thread"]).model_copy(update={"messages": messages})


def thread_key(thread_id: str, owner: str) -> str:
    return digest([owner, thread_id])


def snapshot_key(life: str, version: int) -> Key:
    """`life` is new each time that a thread is made, so a deleted one leaves nothing in the way."""
    return Key(SNAPSHOT, f"{life}.{version}")


def body_of(thread: Thread, life: str, mark: Mark) -> dict[str, Any]:
    rest = thread.model_copy(update={"messages": ()}).model_dump(mode="json", exclude={"messages"})
    return {"thread": rest, "life": life, "mark": list(mark)}


@contextmanager
def _readable(thread_id: str) -> Iterator[None]:
    try:
        yield
    except (ValidationError, KeyError) as error:
        raise ConfigError(
            f"a snapshot of thread {thread_id!r} is damaged: repair it in the store, or delete it"
        ) from error


def artifact_id(thread_id: str, owner: str, name: str) -> str:
    return digest([owner, thread_id, name])


def version_key(artifact: str, version: int) -> Key:
    return Key(ARTIFACT_VERSION, f"{artifact}.{version}")
