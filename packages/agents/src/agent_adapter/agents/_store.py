"""Threads on a state store."""

from __future__ import annotations

from agent_adapter import ApprovalRequest
from agent_adapter.authoring import checks_types, require_count
from agent_adapter.state import StateLike, failing_closed, migrated, open_state, scan

from ._doubts import calls_in_doubt
from ._format1 import from_format_1
from ._records import HEAD, ThreadRecords, checked_name
from ._thread import Thread


class ThreadStore:
    """Keeps each caller's threads, with their latest snapshots and their artifacts.

    Args:
        state: A file's path, a store's URL or a state store.
        max_snapshots: How many snapshots of a thread to keep.
    """

    def __init__(self, state: StateLike, *, max_snapshots: int = 20) -> None:
        self.max_snapshots = require_count("max_snapshots", max_snapshots)
        self.state = open_state(state)
        self._migrated = migrated(self.state, "threads", from_format_1)

    async def load(self, thread_id: str, *, owner: str = "") -> Thread | None:
        """The latest snapshot, or None.

        Args:
            thread_id: The conversation's id.
            owner: The caller, as `ToolContext.owner` names it.
        """
        return await self.records(thread_id, owner).load()

    async def history(
        self, thread_id: str, *, owner: str = "", limit: int | None = None
    ) -> list[Thread]:
        """Return a thread's latest snapshots, oldest first.

        Args:
            thread_id: The conversation's id.
            owner: The caller, as `ToolContext.owner` names it.
            limit: The most to return; by default, all that are kept.
        """
        count = self.max_snapshots if limit is None else require_count("limit", limit)
        return await self.records(thread_id, owner).history(count)

    async def save(self, thread: Thread) -> Thread:
        """Store the next snapshot of a thread, and return it.

        Args:
            thread: The latest snapshot, with your changes.

        Raises:
            ThreadConflict: Another snapshot has been stored since that one was read.
        """
        checked_name("a thread's id", thread.id)
        return await (await self.writing(thread.id, thread.owner)).save(thread)

    async def ids(self, *, owner: str = "") -> list[str]:
        """The ids of the owner's threads, sorted.

        Args:
            owner: The caller, as `ToolContext.owner` names it.
        """
        with failing_closed():
            heads = scan(self._migrated, HEAD, owner=owner)
            return sorted([head.body["thread"]["id"] async for head in heads])

    async def in_doubt(self) -> list[ApprovalRequest]:
        """The calls of every caller's turns that started and have no outcome in their turn.

        Running calls are among them. So are calls that the executor records too, until their turn
        goes on. Each has the thread's id and owner in its `caller`, and no `approval_id`.
        """
        with failing_closed():
            return [call async for call in calls_in_doubt(self._migrated)]

    @checks_types
    async def delete(self, thread_id: str, *, owner: str = "") -> bool:
        """Erase the thread, its snapshots and its artifacts; true if there was anything.

        Args:
            thread_id: The conversation's id.
            owner: The caller, as `ToolContext.owner` names it.
        """
        return await self.records(thread_id, owner).erase()

    def records(self, thread_id: str, owner: str) -> ThreadRecords:
        """For agents and artifacts: where one thread is.

        Args:
            thread_id: The conversation's id.
            owner: The caller, as `ToolContext.owner` names it.
        """
        checked_name("thread_id", thread_id)
        return ThreadRecords(self._migrated, owner, thread_id, self.max_snapshots)

    async def writing(self, thread_id: str, owner: str) -> ThreadRecords:
        """`records`, of a thread that is about to change. A bounded store makes room for it.

        Args:
            thread_id: The conversation's id.
            owner: The caller, as `ToolContext.owner` names it.
        """
        return self.records(thread_id, owner)
