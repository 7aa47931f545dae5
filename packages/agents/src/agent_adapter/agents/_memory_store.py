"""Threads in this process."""

from __future__ import annotations

import threading
from collections import OrderedDict

from agent_adapter.authoring import require_count, reset_after_fork

from ._store import Key, ThreadStore


class MemoryThreadStore(ThreadStore):
    """Keeps the `max_threads` most recently written threads, until the process ends."""

    def __init__(self, *, max_snapshots: int = 20, max_threads: int = 10_000) -> None:
        super().__init__(max_snapshots)
        self._max_threads = require_count("max_threads", max_threads)
        self._threads: OrderedDict[tuple[str, str], dict[str, list[tuple[int, str]]]] = (
            OrderedDict()
        )
        reset_after_fork(self)

    def _reset(self) -> None:
        self._lock = threading.Lock()

    async def _append(self, key: Key, version: int, body: str) -> bool:
        with self._lock:
            rows = self._threads.get(key[:2], {}).get(key.name, [])
            if version != (rows[0][0] if rows else 0) + 1:
                return False
            kept = [(version, body), *rows][: self._max_snapshots]
            self._threads.setdefault(key[:2], {})[key.name] = kept
            self._threads.move_to_end(key[:2])
            if len(self._threads) > self._max_threads:
                self._threads.popitem(last=False)
            return True

    async def _rows(self, key: Key, limit: int, up_to: int | None = None) -> list[tuple[int, str]]:
        with self._lock:
            rows = self._threads.get(key[:2], {}).get(key.name, [])
        return [row for row in rows if up_to is None or row[0] <= up_to][:limit]

    async def _names(self, owner: str, thread_id: str | None) -> list[str]:
        with self._lock:
            if thread_id is None:
                return [k[1] for k, rows in self._threads.items() if k[0] == owner and "" in rows]
            return [name for name in self._threads.get((owner, thread_id), ()) if name]

    async def _erase(self, owner: str, thread_id: str) -> bool:
        with self._lock:
            return self._threads.pop((owner, thread_id), None) is not None
