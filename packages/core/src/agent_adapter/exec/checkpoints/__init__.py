"""The stores of durable runs, for flows and tool loops."""

from typing import TYPE_CHECKING

from agent_adapter._lazy import lazy_names

from ._memory import MemoryCheckpointStore
from ._store import CheckpointStore, RunStatus, StoredRun

if TYPE_CHECKING:
    from ._settling import settle_call
    from ._sqlite import SQLiteCheckpointStore
else:
    __getattr__ = lazy_names(
        __name__,
        {
            "._settling": ["settle_call"],
            "._sqlite": ["SQLiteCheckpointStore"],
        },
    )

__all__ = [
    "CheckpointStore",
    "MemoryCheckpointStore",
    "RunStatus",
    "SQLiteCheckpointStore",
    "StoredRun",
    "settle_call",
]
