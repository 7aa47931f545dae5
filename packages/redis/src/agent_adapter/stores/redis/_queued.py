"""What the stores share that take records without waiting, and keep them by run."""

from __future__ import annotations

import asyncio
import json
import math
from abc import ABC, abstractmethod
from typing import Generic, Self, TypeVar

from agent_adapter.authoring import require_amount, require_count
from agent_adapter.stores.base import BatchWriter

from ._client import ClientSource, ScriptedStore

T = TypeVar("T")
_WAIT_S = 10.0


class QueuedStore(ScriptedStore, ABC, Generic[T]):
    """A thread of its own writes to Redis, in batches."""

    def __init__(
        self, client_factory: ClientSource, prefix: str, name: str, ttl_s: float, max_queued: int
    ) -> None:
        ScriptedStore.__init__(self, client_factory, prefix)
        self._ttl_ms = math.ceil(require_amount("ttl_s", ttl_s) * 1000)
        self._writer = BatchWriter(self._save, require_count("max_queued", max_queued), name)

    @abstractmethod
    async def _save(self, batch: list[T]) -> None: ...

    def flush(self, timeout: float = _WAIT_S) -> bool:
        """Block until all that it was given is in Redis; false if time runs out first."""
        return self._writer.flush(timeout)

    def stop(self, timeout: float = _WAIT_S) -> None:
        """Flush, and end the thread. It also happens at exit; a later record starts it again."""
        self._writer.stop(timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.stop()

    async def _flushed(self) -> None:
        if not self.flush(0) and not await asyncio.to_thread(self.flush):
            raise TimeoutError("some records are still not in Redis; the log says why")


def run_key(owner: str, run_id: str) -> str:
    return json.dumps([owner, run_id], separators=(",", ":"))
