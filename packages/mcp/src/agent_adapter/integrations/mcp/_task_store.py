"""Where the states of tasks are kept."""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Mapping
from typing import Any, Protocol, runtime_checkable

from agent_adapter.authoring import require_count
from agent_adapter.cache import digest
from agent_adapter.errors import ConfigError, MissingDependency
from agent_adapter.state import (
    Delete,
    Key,
    MemoryStateStore,
    OldRecord,
    Put,
    Record,
    StateLike,
    Write,
    migrated,
    open_state,
    update,
    version_of,
)

_REDIS_PREFIX = "aa:mcp-task:"


@runtime_checkable
class TaskStore(Protocol):
    """The worker that runs a task writes its state; any worker reads it, and flags it."""

    async def put(self, task_id: str, state: Mapping[str, Any], ttl_s: float) -> None:
        """Keep the JSON `state`, and the task's flags, for `ttl_s` from now.

        Args:
            task_id: The task's id.
            state: The task as JSON data.
            ttl_s: For how many seconds to keep it.
        """

    async def get(self, task_id: str) -> dict[str, Any] | None:
        """The state, or None if it is unknown or has expired.

        Args:
            task_id: The task's id.
        """

    async def delete(self, task_id: str) -> None:
        """Forget the state and the flags.

        Args:
            task_id: The task's id.
        """

    async def flag(self, task_id: str, name: str) -> None:
        """Set a signal for the task's worker; it does nothing if the task is unknown.

        Args:
            task_id: The task's id.
            name: The signal's name.
        """

    async def flagged(self, task_id: str, name: str) -> bool:
        """Whether that signal is set.

        Args:
            task_id: The task's id.
            name: The signal's name.
        """


class StateTaskStore:
    """A `TaskStore` on a state store.

    Args:
        state: A file's path, a store's URL or a store.
    """

    def __init__(self, state: StateLike) -> None:
        self.state = open_state(state)
        self._store = migrated(self.state, "tasks", _from_format_1)

    async def put(self, task_id: str, state: Mapping[str, Any], ttl_s: float) -> None:
        def plan(old: Record | None) -> tuple[list[Write], None]:
            return [_put(task_id, state, old.body["flags"] if old else [], old, ttl_s)], None

        await update(self._store, [_key(task_id)], plan)

    async def get(self, task_id: str) -> dict[str, Any] | None:
        (record,) = await self._store.get([_key(task_id)])
        return None if record is None else dict(record.body["state"])

    async def delete(self, task_id: str) -> None:
        def plan(old: Record | None) -> tuple[list[Write], None]:
            return [Delete(old.key, old.version)] if old else [], None

        await update(self._store, [_key(task_id)], plan)

    async def flag(self, task_id: str, name: str) -> None:
        def plan(old: Record | None) -> tuple[list[Write], None]:
            if old is None or name in old.body["flags"]:
                return [], None
            flags, left = [*old.body["flags"], name], max((old.expires_at or 0) - now, 1)
            return [_put(task_id, old.body["state"], flags, old, left)], None

        now = await self._store.now()
        await update(self._store, [_key(task_id)], plan)

    async def flagged(self, task_id: str, name: str) -> bool:
        (record,) = await self._store.get([_key(task_id)])
        return record is not None and name in record.body["flags"]


def _key(task_id: str) -> Key:
    return Key("mcp-task", digest(task_id))


def _put(
    task_id: str, state: Mapping[str, Any], flags: list[str], old: Record | None, ttl_s: float
) -> Put:
    body, owner = {"state": dict(state), "flags": flags}, state.get("owner", "")
    return Put(_key(task_id), body, version_of(old), owner=owner, ttl=ttl_s)


def _from_format_1(old: OldRecord) -> list[Write]:
    (row,) = old.rows
    if (ttl_s := row["expires_at"] - time.time()) <= 0:
        return []
    return [_put(row["task_id"], json.loads(row["state"]), list(row["flags"]), None, ttl_s)]


class MemoryTaskStore(StateTaskStore):
    """A `TaskStore` for one process. When it is full of live tasks, it refuses a new one.

    Args:
        max_entries: A task takes one entry, and one more while it runs.
        clock: Tells when a task has expired.
    """

    def __init__(
        self, *, max_entries: int = 100000, clock: Callable[[], float] = time.monotonic
    ) -> None:
        most = require_count("max_entries", max_entries)
        super().__init__(MemoryStateStore(max_records=most, clock=clock))


class RedisTaskStore(StateTaskStore):
    """A `TaskStore` that workers share.

    Args:
        client_factory: Makes a `redis.asyncio` client for each event loop.
        prefix: Starts each key.
        accept_data_loss: Whether to use a server that can lose writes that it has acknowledged.

    Raises:
        ConfigError: `client_factory` is not a function.
    """

    def __init__(
        self,
        client_factory: Callable[[], Any],
        *,
        prefix: str = _REDIS_PREFIX,
        accept_data_loss: bool = False,
    ) -> None:
        try:
            from agent_adapter.stores.redis import RedisStateStore
        except ModuleNotFoundError as error:
            raise MissingDependency.for_extra("redis", "RedisTaskStore") from error
        if not callable(client_factory):
            raise ConfigError(
                "RedisTaskStore takes a function that makes a client for each event loop: "
                f"lambda: redis.asyncio.Redis(...); got {type(client_factory).__name__}"
            )
        named: dict[str, Any] = {} if prefix == _REDIS_PREFIX else {"prefix": prefix}
        self._redis = RedisStateStore(client_factory, accept_data_loss=accept_data_loss, **named)
        super().__init__(self._redis)

    async def aclose(self) -> None:
        """Close the running loop's connections now, rather than when the loop ends."""
        await self._redis.aclose()
