"""Durable runs in the memory of one process."""

from __future__ import annotations

import builtins
import threading
from collections.abc import Sequence

from agent_adapter._checks import require_count
from agent_adapter.errors import ConfigError

from ._store import FINISHED, RunStatus, StoredRun, exists, not_found, taken_over


class MemoryCheckpointStore:
    """A `CheckpointStore` for tests and single processes.

    Past `max_runs` the oldest finished run is dropped; an unfinished one never is.
    """

    def __init__(self, *, max_runs: int = 1000) -> None:
        self._max_runs = require_count("max_runs", max_runs)
        self._lock = threading.Lock()
        self._runs: dict[tuple[str, str], tuple[StoredRun, builtins.list[str]]] = {}

    async def create(self, run: StoredRun, entries: Sequence[str]) -> None:
        with self._lock:
            if (run.owner, run.run_id) in self._runs:
                raise exists(run)
            if len(self._runs) >= self._max_runs:
                finished = (key for key, (head, _) in self._runs.items() if head.status in FINISHED)
                if (oldest := next(finished, None)) is None:
                    message = f"the store holds {self._max_runs} unfinished runs: raise max_runs"
                    raise ConfigError(message)
                del self._runs[oldest]
            self._runs[run.owner, run.run_id] = (run, list(entries))

    async def load(self, run_id: str, *, owner: str = "") -> tuple[StoredRun, builtins.list[str]]:
        with self._lock:
            if (found := self._runs.get((owner, run_id))) is None:
                raise not_found(run_id)
            return found[0], found[1].copy()

    async def claim(
        self, run: StoredRun, *, lease_until: float, expired_by: float | None = None
    ) -> bool:
        with self._lock:
            head, entries = self._runs.get((run.owner, run.run_id), (None, []))
            if head is None or head.epoch != run.epoch:
                return False
            if expired_by is not None and head.lease_until > expired_by:
                return False
            claimed = head._with(epoch=head.epoch + 1, lease_until=lease_until)
            self._runs[run.owner, run.run_id] = (claimed, entries)
            return True

    async def append(self, run: StoredRun, entries: Sequence[str]) -> None:
        with self._lock:
            head, kept = self._runs.get((run.owner, run.run_id), (None, []))
            if head is None or head.epoch != run.epoch:
                raise taken_over(run)
            kept[run.length - len(entries) :] = entries
            self._runs[run.owner, run.run_id] = (run, kept)

    async def list(
        self,
        status: RunStatus | None = None,
        *,
        name: str | None = None,
        run_id: str | None = None,
    ) -> builtins.list[StoredRun]:
        with self._lock:
            heads = [head for head, _ in self._runs.values() if status in (None, head.status)]
        found = [h for h in heads if name in (None, h.name) and run_id in (None, h.run_id)]
        return sorted(found, key=lambda head: head.updated_at)

    async def purge(self, *, before: float | None = None, owner: str | None = None) -> int:
        with self._lock:
            doomed = [
                key
                for key, (head, _) in self._runs.items()
                if head.status in FINISHED
                and owner in (None, head.owner)
                and (before is None or head.updated_at < before)
            ]
            for key in doomed:
                del self._runs[key]
        return len(doomed)
