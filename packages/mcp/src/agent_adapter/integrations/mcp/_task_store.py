"""Where the states of tasks are kept."""

from __future__ import annotations

import json
import math
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Any, Protocol, runtime_checkable

from agent_adapter.authoring import require_count
from agent_adapter.errors import AdapterError, ConfigError, MissingDependency
from agent_adapter.runtime import LoopLocal


@runtime_checkable
class TaskStore(Protocol):
    """The worker that runs a task writes its state; any worker reads it, and flags it."""

    async def put(self, task_id: str, state: Mapping[str, Any], ttl_s: float) -> None:
        """Keep the JSON `state`, and the task's flags, for `ttl_s` from now."""

    async def get(self, task_id: str) -> dict[str, Any] | None:
        """The state, or None if it is unknown or has expired."""

    async def delete(self, task_id: str) -> None:
        """Forget the state and the flags."""

    async def flag(self, task_id: str, name: str) -> None:
        """Set a signal for the task's worker; it does nothing if the task is unknown."""

    async def flagged(self, task_id: str, name: str) -> bool:
        """Whether that signal is set."""


@dataclass(slots=True)
class _Entry:
    state: str = ""
    expires: float = 0.0
    flags: set[str] = field(default_factory=set)


class MemoryTaskStore:
    """A `TaskStore` for one process. When it is full of live tasks, it refuses a new one."""

    def __init__(
        self, *, max_entries: int = 100000, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._max_entries = require_count("max_entries", max_entries)
        self._clock = clock
        self._entries: dict[str, _Entry] = {}
        self._lock = threading.Lock()

    async def put(self, task_id: str, state: Mapping[str, Any], ttl_s: float) -> None:
        text, now = json.dumps(state), self._clock()
        with self._lock:
            entry = self._live(task_id) or _Entry()
            self._entries.pop(task_id, None)
            # In the order of writing, so with one `ttl_s` the expired ones come first.
            while (oldest := next(iter(self._entries), None)) and not self._live(oldest):
                del self._entries[oldest]
            if len(self._entries) >= self._max_entries:
                self._entries = {id: e for id, e in self._entries.items() if e.expires > now}
            if len(self._entries) >= self._max_entries:
                raise AdapterError(f"the store holds {self._max_entries} tasks (max_entries)")
            entry.state, entry.expires = text, now + ttl_s
            self._entries[task_id] = entry

    async def get(self, task_id: str) -> dict[str, Any] | None:
        entry = self._live(task_id)
        return None if entry is None else dict(json.loads(entry.state))

    async def delete(self, task_id: str) -> None:
        with self._lock:
            self._entries.pop(task_id, None)

    async def flag(self, task_id: str, name: str) -> None:
        with self._lock:
            if entry := self._live(task_id):
                entry.flags.add(name)

    async def flagged(self, task_id: str, name: str) -> bool:
        with self._lock:
            return (entry := self._live(task_id)) is not None and name in entry.flags

    def _live(self, task_id: str) -> _Entry | None:
        entry = self._entries.get(task_id)
        return entry if entry is not None and entry.expires > self._clock() else None


_PUT = "redis.call('HSET', KEYS[1], 'state', ARGV[1]); redis.call('PEXPIRE', KEYS[1], ARGV[2])"
_FLAG = "if redis.call('EXISTS', KEYS[1]) == 1 then redis.call('HSET', KEYS[1], ARGV[1], 1) end"


class RedisTaskStore:
    """A `TaskStore` that workers share; `client_factory` makes a `redis.asyncio` client."""

    def __init__(self, client_factory: Callable[[], Any], *, prefix: str = "aa:mcp-task:") -> None:
        if find_spec("redis") is None:
            raise MissingDependency.for_extra("redis", "RedisTaskStore", module="redis")
        if not callable(client_factory):
            raise ConfigError(
                "RedisTaskStore takes a function that makes a client for each event loop: "
                f"lambda: redis.asyncio.Redis(...); got {type(client_factory).__name__}"
            )
        self._clients = LoopLocal(client_factory, close=lambda client: client.aclose())
        self._prefix = prefix

    async def put(self, task_id: str, state: Mapping[str, Any], ttl_s: float) -> None:
        key, ttl_ms = self._prefix + task_id, math.ceil(ttl_s * 1000)
        await self._clients.get().eval(_PUT, 1, key, json.dumps(state), ttl_ms)

    async def get(self, task_id: str) -> dict[str, Any] | None:
        text = await self._clients.get().hget(self._prefix + task_id, "state")
        return None if text is None else dict(json.loads(text))

    async def delete(self, task_id: str) -> None:
        await self._clients.get().delete(self._prefix + task_id)

    async def flag(self, task_id: str, name: str) -> None:
        await self._clients.get().eval(_FLAG, 1, self._prefix + task_id, f"flag:{name}")

    async def flagged(self, task_id: str, name: str) -> bool:
        return bool(await self._clients.get().hexists(self._prefix + task_id, f"flag:{name}"))

    async def aclose(self) -> None:
        """Close the running loop's connections now, rather than when the loop ends."""
        await self._clients.aclose()
