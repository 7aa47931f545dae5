"""The idempotency stores that have names of their own, and keys in a cache."""

from __future__ import annotations

import asyncio
import json
import time
from collections.abc import Callable
from typing import Any

from agent_adapter.authoring import checks_types, require_count
from agent_adapter.cache import CachePort
from agent_adapter.errors import ConfigError, MissingDependency
from agent_adapter.runtime import LoopLocal, new_id
from agent_adapter.state import MemoryStateStore, StateStore

from ._idempotency import Claim, IdempotencyStore, StateIdempotencyStore, Stored, claim_in, entry_of

_KEYS_BY_DEFAULT = 100_000


class MemoryIdempotencyStore(StateIdempotencyStore):
    """An `IdempotencyStore` for one process. When it is full, it refuses new keys.

    Args:
        max_entries: A key takes one entry, and one more while its request is in progress.
        clock: Tells when a key has expired.
    """

    def __init__(
        self, *, max_entries: int = 10000, clock: Callable[[], float] = time.monotonic
    ) -> None:
        most = require_count("max_entries", max_entries)
        super().__init__(MemoryStateStore(max_records=most, clock=clock))


@checks_types
class RedisIdempotencyStore(StateIdempotencyStore):
    """An `IdempotencyStore` on Redis.

    Args:
        client_factory: A URL, or a function that makes a `redis.asyncio` client for each loop.
        prefix: Keeps its keys apart from another service's.
        accept_data_loss: Use a server that may lose its latest writes.
    """

    def __init__(
        self,
        client_factory: Callable[[], Any] | str,
        *,
        prefix: str = "",
        accept_data_loss: bool = False,
    ) -> None:
        try:
            from agent_adapter.stores.redis import RedisStateStore
        except ModuleNotFoundError as error:
            raise MissingDependency.for_extra("redis", type(self).__name__) from error
        named: dict[str, Any] = {"prefix": f"{prefix}aa:idempotency:"} if prefix else {}
        super().__init__(
            RedisStateStore(client_factory, accept_data_loss=accept_data_loss, **named)
        )


class SQLAlchemyIdempotencyStore(StateIdempotencyStore):
    """An `IdempotencyStore` in Postgres or SQLite.

    Args:
        engine: A URL, or a function that makes an async engine for each event loop.
        table: Any other name keeps its keys in tables of their own, whose names start with it.
        create_schema: Whether to create missing tables on first use.
        accept_data_loss: Use a database that may lose its latest commits in a crash.
    """

    def __init__(
        self,
        engine: Callable[[], Any] | str,
        *,
        table: str = "aa_slots",
        create_schema: bool = True,
        accept_data_loss: bool = False,
    ) -> None:
        try:
            from agent_adapter.stores.sqlalchemy import SQLAlchemyStateStore
        except ModuleNotFoundError as error:
            raise MissingDependency.for_extra("sqlalchemy", type(self).__name__) from error
        named: dict[str, Any] = {} if table == "aa_slots" else {"prefix": table}
        named |= {"create_schema": create_schema, "accept_data_loss": accept_data_loss}
        super().__init__(SQLAlchemyStateStore(engine, **named))


class _InCache:
    """A cache has no atomic step, so this keeps apart only the requests of one worker."""

    def __init__(self, cache: CachePort) -> None:
        self._cache, self._locks = cache, LoopLocal(asyncio.Lock)

    async def claim(self, key: str, fingerprint: str, /, *, ttl: float) -> Claim:
        async with self._locks.get():
            if entry := await self._get(key):
                return claim_in(entry)
            await self._set(key, {"fingerprint": fingerprint, "lease": (token := new_id())}, ttl)
        return Claim("new", token, fingerprint)

    async def complete(self, key: str, token: str, stored: Stored, /, *, ttl: float) -> None:
        await self._set(key, entry_of(stored), ttl)

    async def release(self, key: str, token: str, /) -> None:
        if (await self._get(key)).get("lease") == token:
            await self._cache.delete(f"aa:idempotency:{key}")

    async def update(self, key: str, stored: Stored, /, *, ttl: float) -> None:
        await self._set(key, entry_of(stored), ttl)

    async def _get(self, key: str) -> Any:
        return json.loads(await self._cache.get(f"aa:idempotency:{key}") or "{}")

    async def _set(self, key: str, entry: dict[str, Any], ttl: float) -> None:
        data = json.dumps({"format": 1, **entry}).encode()
        await self._cache.set(f"aa:idempotency:{key}", data, ttl)


def as_store(
    given: IdempotencyStore | CachePort | None, state: StateStore | None
) -> IdempotencyStore:
    if given is None and state is not None:
        return StateIdempotencyStore(state)
    if given is None:
        return MemoryIdempotencyStore(max_entries=_KEYS_BY_DEFAULT)
    if isinstance(given, type) or not isinstance(given, IdempotencyStore | CachePort):
        raise ConfigError(
            "idempotency must be a store such as RedisIdempotencyStore(url), or a cache; "
            f"got {type(given).__name__}"
        )
    return given if isinstance(given, IdempotencyStore) else _InCache(given)
