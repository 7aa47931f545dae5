"""The thread stores that have names of their own, and the one that an agent has by default."""

from __future__ import annotations

import os
import threading
from collections import OrderedDict
from typing import Any
from weakref import WeakKeyDictionary

from agent_adapter import Executor
from agent_adapter.authoring import checks_types, require_count, reset_after_fork
from agent_adapter.errors import MissingDependency
from agent_adapter.state import MemoryStateStore, SQLiteStateStore, StateStore

from ._records import ThreadRecords
from ._store import ThreadStore

_RECORDS_PER_THREAD = 100


class MemoryThreadStore(ThreadStore):
    """Keeps the `max_threads` most recently written threads, until the process ends.

    A thread that waits is never dropped. One that is dropped leaves its untrusted mark behind.

    Args:
        max_snapshots: How many snapshots of a thread to keep.
        max_threads: How many threads to keep.
    """

    def __init__(self, *, max_snapshots: int = 20, max_threads: int = 10_000) -> None:
        self._max_threads = require_count("max_threads", max_threads)
        most = _RECORDS_PER_THREAD * max(max_threads, 10_000)
        super().__init__(MemoryStateStore(max_records=most), max_snapshots=max_snapshots)
        self._written: OrderedDict[tuple[str, str], None] = OrderedDict()
        reset_after_fork(self)

    def _reset(self) -> None:
        self._lock = threading.Lock()

    async def writing(self, thread_id: str, owner: str) -> ThreadRecords:
        records = self.records(thread_id, owner)
        with self._lock:
            self._written[thread_id, owner] = None
            self._written.move_to_end((thread_id, owner))
            is_over = len(self._written) > self._max_threads
            oldest = self._written.popitem(last=False)[0] if is_over else None
        if oldest is not None:  # one that waits stays, and is counted again once it goes on
            await self.records(*oldest).erase(keeps_mark=True)
        return records


@checks_types
class SQLiteThreadStore(ThreadStore):
    """Threads for the processes of one machine; the file can hold the other stores too.

    Args:
        path: The file, which is created if need be.
        max_snapshots: How many snapshots of a thread to keep.
        timeout: How many seconds a write waits for another process.
    """

    def __init__(
        self, path: str | os.PathLike[str], *, max_snapshots: int = 20, timeout: float = 30.0
    ) -> None:
        self._file = SQLiteStateStore(path, timeout=timeout)
        super().__init__(self._file, max_snapshots=max_snapshots)

    def close(self) -> None:
        """Close the connection; the next use opens another."""
        self._file.close()


class SQLAlchemyThreadStore(ThreadStore):
    """Threads for all the workers that reach one database. It needs the `sqlalchemy` extra.

    Args:
        engine: A URL, or a function that makes an async engine for each event loop.
        max_snapshots: How many to keep of each thread, and of each artifact.
        create_schema: Whether to create missing tables on first use.
        accept_data_loss: Use a database that may lose its latest commits in a crash.
    """

    def __init__(
        self,
        engine: Any,
        *,
        max_snapshots: int = 20,
        create_schema: bool = True,
        accept_data_loss: bool = False,
    ) -> None:
        try:
            from agent_adapter.stores.sqlalchemy import SQLAlchemyStateStore
        except ModuleNotFoundError as error:
            raise MissingDependency.for_extra("sqlalchemy", type(self).__name__) from error
        self._database = SQLAlchemyStateStore(
            engine, create_schema=create_schema, accept_data_loss=accept_data_loss
        )
        super().__init__(self._database, max_snapshots=max_snapshots)

    async def aclose(self) -> None:
        """Close the running loop's connections now, rather than when the loop ends."""
        await self._database.aclose()


class DefaultThreads(ThreadStore):
    """The threads of an agent with no `threads=`: in its executor's state store, or in memory.

    Its own methods show the store that the agent's latest turn used.
    """

    def __init__(self) -> None:
        self._own = MemoryThreadStore()
        self._latest: ThreadStore = self._own
        super().__init__(self._own.state)

    def under(self, executor: Executor) -> ThreadStore:
        if (state := executor.state) is None:
            store: ThreadStore = self._own
        elif isinstance(state, MemoryStateStore):
            store = _beside.get(state) or _beside.setdefault(state, MemoryThreadStore())
        else:
            store = self._latest if self._latest.state is state else ThreadStore(state)
        self._latest, self.state = store, store.state
        return store

    async def ids(self, *, owner: str = "") -> list[str]:
        return await self._latest.ids(owner=owner)

    def records(self, thread_id: str, owner: str) -> ThreadRecords:
        return self._latest.records(thread_id, owner)

    async def writing(self, thread_id: str, owner: str) -> ThreadRecords:
        return await self._latest.writing(thread_id, owner)


# Threads never expire, so inside a bounded memory store they would leave approvals no room.
_beside: WeakKeyDictionary[StateStore, MemoryThreadStore] = WeakKeyDictionary()


def store_for(threads: ThreadStore, executor: Executor) -> ThreadStore:
    return threads.under(executor) if isinstance(threads, DefaultThreads) else threads
