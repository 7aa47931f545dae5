"""Idempotency stores on Redis, on SQL and on a cache, all from one compare-and-swap."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Callable
from typing import Any

from agent_adapter.cache import CachePort
from agent_adapter.errors import ConfigError, MissingDependency
from agent_adapter.runtime import LoopLocal, new_id
from agent_adapter.stores.base import SlotStore, other_format

from ._idempotency import Claim, IdempotencyStore, MemoryIdempotencyStore, Stored

_FORMAT = 1


class SlotIdempotencyStore:
    """A lease's token is the text in its slot, so only its holder can replace that."""

    def __init__(self, slots: SlotStore) -> None:
        self._slots = slots

    async def claim(self, key: str, fingerprint: str, /, *, ttl: float) -> Claim:
        """Lease a free key, or tell who has it."""
        lease = json.dumps({"format": _FORMAT, "fingerprint": fingerprint, "lease": new_id()})
        held = await self._slots.swap(key, None, lease, ttl=ttl)
        return Claim("new", lease, fingerprint) if held == lease else _claim_in(held or "")

    async def complete(self, key: str, token: str, stored: Stored, /, *, ttl: float) -> None:
        """Replace the lease with `stored`, if `token` still holds it."""
        await self._slots.swap(key, token, _text_of(stored), ttl=ttl)

    async def release(self, key: str, token: str, /) -> None:
        """Free the key, if `token` still holds it."""
        await self._slots.swap(key, token, None, ttl=0)

    async def update(self, key: str, stored: Stored, /, *, ttl: float) -> None:
        """Replace the key's response, if it has one with the same fingerprint."""
        held = await self._slots.swap(key, None, None, ttl=0)
        if held and (old := _claim_in(held).stored) and old.fingerprint == stored.fingerprint:
            await self._slots.swap(key, held, _text_of(stored), ttl=ttl)


def _text_of(stored: Stored) -> str:
    response = [stored.status, stored.body, stored.media_type, dict(stored.headers)]
    return json.dumps({"format": _FORMAT, "fingerprint": stored.fingerprint, "response": response})


def _claim_in(text: str) -> Claim:
    entry = json.loads(text)
    if entry["format"] != _FORMAT:
        raise other_format("the entry of this idempotency key", entry["format"], _FORMAT)
    fingerprint = entry["fingerprint"]
    if "lease" in entry:
        return Claim("in_progress", "", fingerprint)
    return Claim("done", "", fingerprint, Stored(fingerprint, *entry["response"]))


class RedisIdempotencyStore(SlotIdempotencyStore):
    """An `IdempotencyStore` on Redis, whose keys start with `prefix + "aa:idempotency:"`.

    `client_factory` is a URL, or a function that makes a `redis.asyncio` client for each loop.
    """

    def __init__(self, client_factory: Callable[[], Any] | str, *, prefix: str = "") -> None:
        try:
            from agent_adapter.stores.redis import RedisSlotStore
        except ModuleNotFoundError as error:
            raise MissingDependency.for_extra("redis", type(self).__name__) from error
        super().__init__(RedisSlotStore(client_factory, prefix=f"{prefix}aa:idempotency:"))


class SQLAlchemyIdempotencyStore(SlotIdempotencyStore):
    """An `IdempotencyStore` in Postgres or SQLite.

    Args:
        engine: A URL, or a function that makes an async engine for each event loop.
        table: The table's name.
        create_schema: Whether to create missing tables on first use.
    """

    def __init__(
        self,
        engine: Callable[[], Any] | str,
        *,
        table: str = "aa_slots",
        create_schema: bool = True,
    ) -> None:
        try:
            from agent_adapter.stores.sqlalchemy import SQLAlchemySlotStore
        except ModuleNotFoundError as error:
            raise MissingDependency.for_extra("sqlalchemy", type(self).__name__) from error
        super().__init__(SQLAlchemySlotStore(engine, table=table, create_schema=create_schema))


class _CacheSlots:
    """A cache has no atomic step, so this keeps apart only the requests of one worker."""

    def __init__(self, cache: CachePort) -> None:
        self._cache = cache
        self._locks = LoopLocal(asyncio.Lock)

    async def swap(
        self, key: str, expected: str | None, value: str | None, /, *, ttl: float
    ) -> str | None:
        key = f"aa:idempotency:{key}"
        async with self._locks.get():
            data = await self._cache.get(key)
            if (held := None if data is None else data.decode()) != expected:
                return held
            if value is not None:
                await self._cache.set(key, value.encode(), ttl)
            elif held is not None:
                await self._cache.delete(key)
            return value


def as_store(given: IdempotencyStore | CachePort | None) -> IdempotencyStore:
    if given is None:
        return MemoryIdempotencyStore()
    if isinstance(given, type) or not isinstance(given, IdempotencyStore | CachePort):
        raise ConfigError(
            "idempotency must be a store such as RedisIdempotencyStore(url), or a cache; "
            f"got {type(given).__name__}"
        )
    return (
        given if isinstance(given, IdempotencyStore) else SlotIdempotencyStore(_CacheSlots(given))
    )
