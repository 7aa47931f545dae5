"""Threads on a state store."""

from __future__ import annotations

from agent_adapter.authoring import require_count
from agent_adapter.state import StateLike, failing_closed, migrated, open_state, scan

from ._format1 import from_format_1
from ._records import HEAD, ThreadRecords, checked_name
from ._thread import Thread


class ThreadStore:
    """Threads with their last `max_snapshots` snapshots, and their artifacts, by owner.

    `state` is a file's path, a store's URL, or a state store.
    """

    def __init__(self, state: StateLike, *, max_snapshots: int = 20) -> None:
        self.max_snapshots = require_count("max_snapshots", max_snapshots)
        self.state = open_state(state)
        self._migrated = migrated(self.state, "threads", from_format_1)

    async def load(self, thread_id: str, *, owner: str = "") -> Thread | None:
        """The latest snapshot, or None."""
        return await self.records(thread_id, owner).load()

    async def history(
        self, thread_id: str, *, owner: str = "", limit: int | None = None
    ) -> list[Thread]:
        """The last `limit` snapshots, oldest first."""
        count = self.max_snapshots if limit is None else require_count("limit", limit)
        return await self.records(thread_id, owner).history(count)

    async def save(self, thread: Thread) -> Thread:
        """Store the next snapshot and return it; `ThreadConflict` if `thread` is not the latest."""
        checked_name("a thread's id", thread.id)
        return await (await self.writing(thread.id, thread.owner)).save(thread)

    async def ids(self, *, owner: str = "") -> list[str]:
        """The ids of the owner's threads, sorted."""
        with failing_closed():
            heads = scan(self._migrated, HEAD, owner=owner)
            return sorted([head.body["thread"]["id"] async for head in heads])

    async def delete(self, thread_id: str, *, owner: str = "") -> bool:
        """Erase the thread, its snapshots and its artifacts; true if there was anything."""
        return await self.records(thread_id, owner).erase()

    def records(self, thread_id: str, owner: str) -> ThreadRecords:
        """For agents and artifacts: where one thread is."""
        checked_name("thread_id", thread_id)
        return ThreadRecords(self._migrated, owner, thread_id, self.max_snapshots)

    async def writing(self, thread_id: str, owner: str) -> ThreadRecords:
        """`records`, of a thread that is about to change. A bounded store makes room for it."""
        return self.records(thread_id, owner)
