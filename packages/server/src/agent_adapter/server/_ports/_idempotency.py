"""Leases on keys, and the responses that are kept for replay."""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, runtime_checkable

from agent_adapter.cache import digest
from agent_adapter.runtime import new_id, new_run_id
from agent_adapter.state import (
    Key,
    Lease,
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
from agent_adapter.stores.base import other_format

from .._messages import JSON

ClaimState = Literal["new", "taken_over", "in_progress", "done"]


@dataclass(frozen=True, slots=True)
class Stored:
    """A response that is kept for replay, with the fingerprint of the request that gave it."""

    fingerprint: str
    """A digest of the request, which tells a retry from another use of the key."""
    status: int
    """Its HTTP status."""
    body: Any = field(repr=False)
    """Its JSON data."""
    media_type: str = JSON
    """Its content type."""
    headers: Mapping[str, str] = field(default_factory=dict)
    """Its other headers."""


@dataclass(frozen=True, slots=True)
class Claim:
    """A store's answer to `claim`."""

    state: ClaimState
    """"new" or "taken_over" if the caller now has the key; otherwise "in_progress" or "done"."""
    token: str = ""
    """Holds the lease, if the caller has the key."""
    fingerprint: str = ""
    """That of the request which has the key."""
    stored: Stored | None = None
    """The response, if it is done."""
    seed: str = ""
    """A run id that lasts as long as the key does, if the store keeps one."""


@runtime_checkable
class IdempotencyStore(Protocol):
    """Leases and responses by key, for all workers. Each method is atomic; `ttl` is in seconds."""

    async def claim(self, key: str, fingerprint: str, /, *, ttl: float) -> Claim:
        """Lease a free key, or tell who has it.

        Args:
            key: The client's `Idempotency-Key`, together with its caller.
            fingerprint: A digest of the request, which tells a retry from another use of the key.
            ttl: For how many seconds to keep it.
        """

    async def complete(self, key: str, token: str, stored: Stored, /, *, ttl: float) -> None:
        """Replace the lease with `stored`, if `token` still holds it.

        Args:
            key: The client's `Idempotency-Key`, together with its caller.
            token: The one that the `Claim` gave.
            stored: The response to replay.
            ttl: For how many seconds to keep it.
        """

    async def release(self, key: str, token: str, /) -> None:
        """Free the key, if `token` still holds it.

        Args:
            key: The client's `Idempotency-Key`, together with its caller.
            token: The one that the `Claim` gave.
        """

    async def update(self, key: str, stored: Stored, /, *, ttl: float) -> None:
        """Replace the key's response, if it has one with the same fingerprint.

        Args:
            key: The client's `Idempotency-Key`, together with its caller.
            stored: The response to replay.
            ttl: For how many seconds to keep it.
        """


class StateIdempotencyStore:
    """An `IdempotencyStore` on a state store.

    A server that has one can also take over the keys of a worker that died.

    Args:
        state: A file's path, a store's URL or a store.
    """

    def __init__(self, state: StateLike) -> None:
        self.state = open_state(state)
        self._store = migrated(self.state, "slots", _from_format_1)

    async def claim(self, key: str, fingerprint: str, /, *, ttl: float) -> Claim:
        """Lease a free key, or tell who has it.

        Args:
            key: The client's `Idempotency-Key`, together with its caller.
            fingerprint: A digest of the request, which tells a retry from another use of the key.
            ttl: For how many seconds to keep it.
        """
        return await self.take(key, fingerprint, ttl=ttl)

    async def take(
        self, key: str, fingerprint: str, *, ttl: float, owner: str = "", life: Lease | None = None
    ) -> Claim:
        """`claim`, in one commit with `life`, which shows that the key's worker is alive.

        If the same request has the key and its `life` has run out, the claim is `taken_over`.

        Args:
            fingerprint: A digest of the request, which tells a retry from another use of the key.
            ttl: For how many seconds to keep it.
            owner: The caller, as `ToolContext.owner` names it.
            life: A lease that this worker renews.
        """
        while True:
            (old,) = await self._store.get([_key(key)])
            known = claim_in(old.body) if old else Claim("new")
            is_same = known.fingerprint == fingerprint
            if known.state == "done" or (known.state != "new" and not (is_same and life)):
                return known
            state: ClaimState = "new" if known.state == "new" else "taken_over"
            claim = Claim(
                state, new_id(), fingerprint, seed=known.seed if is_same else new_run_id()
            )
            body = {"fingerprint": fingerprint, "seed": claim.seed, "lease": claim.token}
            put = Put(_key(key), body, version_of(old), owner=owner, ttl=ttl)
            if await (self._store.commit([put]) if life is None else life.take([put])):
                return claim
            if version_of((await self._store.get([put.key]))[0]) == put.expect:  # `life` is taken
                return Claim("in_progress", "", fingerprint)

    async def complete(self, key: str, token: str, stored: Stored, /, *, ttl: float) -> None:
        """Replace the lease with `stored`, if `token` still holds it.

        Args:
            key: The client's `Idempotency-Key`, together with its caller.
            token: The one that the `Claim` gave.
            stored: The response to replay.
            ttl: For how many seconds to keep it.
        """
        await self._replace(key, lambda body: body.get("lease") == token, stored, ttl)

    async def release(self, key: str, token: str, /) -> None:
        """Free the key, if `token` still holds it. The same request keeps its `seed`.

        Args:
            key: The client's `Idempotency-Key`, together with its caller.
            token: The one that the `Claim` gave.
        """
        await self._replace(key, lambda body: body.get("lease") == token, None, 0)

    async def update(self, key: str, stored: Stored, /, *, ttl: float) -> None:
        """Replace the key's response, if it has one with the same fingerprint.

        Args:
            key: The client's `Idempotency-Key`, together with its caller.
            stored: The response to replay.
            ttl: For how many seconds to keep it.
        """

        def is_its_own(body: Any) -> bool:
            return "response" in body and body["fingerprint"] == stored.fingerprint

        await self._replace(key, is_its_own, stored, ttl)

    async def _replace(
        self, key: str, applies: Callable[[Any], bool], stored: Stored | None, ttl: float
    ) -> None:
        def plan(old: Record | None) -> tuple[list[Write], None]:
            if old is None or not applies(old.body):
                return [], None
            body = {name: value for name, value in old.body.items() if name != "lease"}
            body |= {} if stored is None else entry_of(stored)
            left = ttl or max((old.expires_at or now) - now, 1)
            return [Put(old.key, body, old.version, owner=old.owner, ttl=left)], None

        now = 0.0 if ttl else await self._store.now()
        await update(self._store, [_key(key)], plan)


def entry_of(stored: Stored) -> dict[str, Any]:
    response = [stored.status, stored.body, stored.media_type, dict(stored.headers)]
    return {"fingerprint": stored.fingerprint, "response": response}


def claim_in(entry: Mapping[str, Any]) -> Claim:
    if entry.get("format", 1) != 1:
        raise other_format("the entry of this idempotency key", entry["format"], 1)
    fingerprint, seed = entry["fingerprint"], entry.get("seed", "")
    if "response" in entry:
        return Claim("done", "", fingerprint, Stored(fingerprint, *entry["response"]), seed)
    return Claim("in_progress" if "lease" in entry else "new", "", fingerprint, seed=seed)


def _key(key: str) -> Key:
    return Key("idempotency-key", digest(key))


def _from_format_1(old: OldRecord) -> list[Write]:
    (row,) = old.rows
    ttl = row["expires_at"] - time.time()
    return [Put(_key(row["key"]), json.loads(row["value"]), ttl=ttl)] if ttl > 0 else []
