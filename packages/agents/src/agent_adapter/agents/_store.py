"""The rules of a thread store, over four operations on numbered rows."""

from __future__ import annotations

import json
import time
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

from pydantic import ValidationError

from agent_adapter.authoring import require_count, require_type
from agent_adapter.errors import ConfigError
from agent_adapter.stores.base import other_format

from ._errors import ThreadConflict
from ._thread import Thread

FORMAT = 1
_MAX_NAME = 256


class Key(NamedTuple):
    owner: str
    thread_id: str
    name: str = ""
    """An artifact's name; empty for the thread itself."""


class ThreadStore(ABC):
    """Threads with their last `max_snapshots` snapshots, and their artifacts, by owner."""

    def __init__(self, max_snapshots: int) -> None:
        self._max_snapshots = require_count("max_snapshots", max_snapshots)

    async def load(self, thread_id: str, *, owner: str = "") -> Thread | None:
        """The latest snapshot, or None."""
        return next(iter(await self.history(thread_id, owner=owner, limit=1)), None)

    async def history(
        self, thread_id: str, *, owner: str = "", limit: int | None = None
    ) -> list[Thread]:
        """The last `limit` snapshots, oldest first."""
        count = self._max_snapshots if limit is None else require_count("limit", limit)
        rows = await self._rows(Key(owner, checked_name("thread_id", thread_id)), count)
        return [_thread(thread_id, body) for _, body in reversed(rows)]

    async def save(self, thread: Thread) -> Thread:
        """Store the next snapshot and return it; `ThreadConflict` if `thread` is not the latest."""
        key = Key(thread.owner, checked_name("a thread's id", thread.id))
        saved = thread.model_copy(update={"version": thread.version + 1, "updated_at": time.time()})
        if not await self._append(key, saved.version, json.dumps(saved.model_dump(mode="json"))):
            raise ThreadConflict(
                f"thread {thread.id!r} has changed since version {thread.version}: load it again"
            )
        return saved

    async def ids(self, *, owner: str = "") -> list[str]:
        """The ids of the owner's threads, sorted."""
        return sorted(await self._names(owner, None))

    async def delete(self, thread_id: str, *, owner: str = "") -> bool:
        """Erase the thread, its snapshots and its artifacts; true if there was anything."""
        return await self._erase(owner, checked_name("thread_id", thread_id))

    @abstractmethod
    async def _append(self, key: Key, version: int, body: str) -> bool:
        """Atomically add the row if `version` follows the latest, and drop those past the cap."""

    @abstractmethod
    async def _rows(self, key: Key, limit: int, up_to: int | None = None) -> list[tuple[int, str]]:
        """Versions and bodies, newest first."""

    @abstractmethod
    async def _names(self, owner: str, thread_id: str | None) -> list[str]:
        """The thread's artifacts; with no thread, the owner's threads."""

    @abstractmethod
    async def _erase(self, owner: str, thread_id: str) -> bool: ...


def checked_name(what: str, name: str) -> str:
    if not 0 < len(require_type(what, name, str)) <= _MAX_NAME or not name.isprintable():
        raise ConfigError(f"{what} must be 1 to {_MAX_NAME} printable characters")
    return name


def _thread(thread_id: str, body: str) -> Thread:
    try:
        data: dict[str, Any] = json.loads(body)
        if data["format"] != FORMAT:
            raise other_format(f"thread {thread_id!r}", data["format"], FORMAT)
        return Thread.model_validate(data)
    except (ValidationError, ValueError, KeyError, TypeError) as error:
        raise ConfigError(
            f"a snapshot of thread {thread_id!r} is damaged: repair it in the store, or delete it"
        ) from error
