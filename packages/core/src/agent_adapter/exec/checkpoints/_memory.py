"""Durable runs in the memory of one process."""

from __future__ import annotations

import sys
from collections.abc import Sequence

from agent_adapter._argument_types import checks_types
from agent_adapter._checks import require_count
from agent_adapter.errors import ConfigError
from agent_adapter.state import Key, MemoryStateStore, Record

from ._state import StateCheckpointStore, head_key
from ._store import FINISHED, StoredRun


@checks_types
class MemoryCheckpointStore(StateCheckpointStore):
    """A `CheckpointStore` for tests and single processes.

    Args:
        max_runs: Past this many, the oldest finished run is dropped. An unfinished one never is.
    """

    def __init__(self, *, max_runs: int = 1000) -> None:
        self._max_runs = require_count("max_runs", max_runs)
        self._born: dict[Key, None] = {}
        super().__init__(MemoryStateStore(max_records=sys.maxsize))

    async def create(self, run: StoredRun, entries: Sequence[str]) -> None:
        key = head_key(run.run_id, run.owner)
        if key not in self._born and len(self._born) >= self._max_runs:
            await self._drop_oldest()
        await super().create(run, entries)
        self._born[key] = None

    async def _drop_oldest(self) -> None:
        for key in self._born.copy():
            head = await self._read(key)
            if head and head.body["status"] in FINISHED and await self._unlist(head):
                return await self._delete_parts()
        raise ConfigError(f"the store holds {self._max_runs} unfinished runs: raise max_runs")

    async def _unlist(self, head: Record) -> bool:
        self._born.pop(head.key, None)
        return await super()._unlist(head)
