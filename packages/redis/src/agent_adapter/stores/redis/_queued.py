"""What the stores share that take records without waiting, and keep them by run."""

from __future__ import annotations

import asyncio
import json
import math
from abc import ABC, abstractmethod
from typing import Generic, TypeVar

from agent_adapter.authoring import require_amount, require_count
from agent_adapter.sinks import BatchedStore, BatchWriter

from ._client import ClientSource, ScriptedStore

T = TypeVar("T")


class QueuedStore(ScriptedStore, BatchedStore, ABC, Generic[T]):
    """A thread of its own writes to Redis, in batches.

    Args:
        client_factory: A URL, or a function that makes a `redis.asyncio` client for each event
            loop.
        prefix: Starts each key.
        name: What to call it in the log.
        ttl_s: For how many seconds a run's records are kept.
        max_queued: How many records may wait for the thread.
    """

    def __init__(
        self, client_factory: ClientSource, prefix: str, name: str, ttl_s: float, max_queued: int
    ) -> None:
        ScriptedStore.__init__(self, client_factory, prefix)
        self._ttl_ms = math.ceil(require_amount("ttl_s", ttl_s) * 1000)
        self._writer: BatchWriter[T] = BatchWriter(
            self._save, require_count("max_queued", max_queued), name
        )

    @abstractmethod
    async def _save(self, batch: list[T]) -> None: ...

    async def _flushed(self) -> None:
        if not self.flush(0) and not await asyncio.to_thread(self.flush):
            raise TimeoutError("some records are still not in Redis; the log says why")


def run_key(owner: str, run_id: str) -> str:
    return json.dumps([owner, run_id], separators=(",", ":"))
