"""The stores of durable runs, for flows and tool loops."""

from typing import TYPE_CHECKING

from agent_adapter._lazy import lazy_names

from ._memory import MemoryCheckpointStore
from ._state import StateCheckpointStore
from ._store import CheckpointStore, RunStatus, StoredRun

if TYPE_CHECKING:
    from agent_adapter.stores.redis import RedisCheckpointStore as RedisCheckpointStore
    from agent_adapter.stores.sqlalchemy import (
        SQLAlchemyCheckpointStore as SQLAlchemyCheckpointStore,
    )

    from ._settling import settle_call
    from ._sqlite import SQLiteCheckpointStore
else:
    __getattr__ = lazy_names(
        __name__,
        {
            "._settling": ["settle_call"],
            "._sqlite": ["SQLiteCheckpointStore"],
        },
        {
            "RedisCheckpointStore": ("redis", "agent_adapter.stores.redis"),
            "SQLAlchemyCheckpointStore": ("sqlalchemy", "agent_adapter.stores.sqlalchemy"),
        },
    )

__all__ = [
    "CheckpointStore",
    "MemoryCheckpointStore",
    "RunStatus",
    "SQLiteCheckpointStore",
    "StateCheckpointStore",
    "StoredRun",
    "settle_call",
]
