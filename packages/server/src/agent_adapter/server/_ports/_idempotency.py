"""Leases on keys, and the responses that are kept for replay."""

from __future__ import annotations

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, runtime_checkable

from agent_adapter.authoring import require_count, reset_after_fork
from agent_adapter.runtime import new_id

from .._messages import JSON
from .._problems import TryLater

ClaimState = Literal["new", "in_progress", "done"]


@dataclass(frozen=True, slots=True)
class Stored:
    """A response that is kept for replay, with the fingerprint of the request that gave it."""

    fingerprint: str
    status: int
    body: Any = field(repr=False)
    media_type: str = JSON
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Claim:
    """`new`, with the `token` of the lease; `in_progress`; or `done`, with what is `stored`."""

    state: ClaimState
    token: str = ""
    fingerprint: str = ""
    """That of the request which has the key."""
    stored: Stored | None = None


@runtime_checkable
class IdempotencyStore(Protocol):
    """Leases and responses by key, for all workers. Each method is atomic; `ttl` is in seconds."""

    async def claim(self, key: str, fingerprint: str, /, *, ttl: float) -> Claim:
        """Lease a free key, or tell who has it."""

    async def complete(self, key: str, token: str, stored: Stored, /, *, ttl: float) -> None:
        """Replace the lease with `stored`, if `token` still holds it."""

    async def release(self, key: str, token: str, /) -> None:
        """Free the key, if `token` still holds it."""

    async def update(self, key: str, stored: Stored, /, *, ttl: float) -> None:
        """Replace the key's response, if it has one with the same fingerprint."""


class MemoryIdempotencyStore:
    """An `IdempotencyStore` for one process.

    Past `max_entries` the oldest responses are dropped. Leases never are: a store that holds
    only those refuses new keys.
    """

    def __init__(
        self, *, max_entries: int = 10000, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._max_entries = require_count("max_entries", max_entries)
        self._clock = clock
        self._leases: dict[str, tuple[float, Claim]] = {}
        self._responses: OrderedDict[str, tuple[float, Stored]] = OrderedDict()
        reset_after_fork(self)

    def _reset(self) -> None:
        self._lock = threading.Lock()

    async def claim(self, key: str, fingerprint: str, /, *, ttl: float) -> Claim:
        """Lease a free key, or tell who has it."""
        with self._lock:
            now = self._clock()
            if (response := self._responses.get(key)) and response[0] > now:
                return Claim("done", "", response[1].fingerprint, response[1])
            if (lease := self._leases.get(key)) and lease[0] > now:
                return Claim("in_progress", "", lease[1].fingerprint)
            self._responses.pop(key, None)
            self._make_room(now)
            claim = Claim("new", new_id(), fingerprint)
            self._leases[key] = (now + ttl, claim)
            return claim

    async def complete(self, key: str, token: str, stored: Stored, /, *, ttl: float) -> None:
        """Replace the lease with `stored`, if `token` still holds it."""
        with self._lock:
            if self._end_lease(key, token):
                self._responses[key] = (self._clock() + ttl, stored)

    async def release(self, key: str, token: str, /) -> None:
        """Free the key, if `token` still holds it."""
        with self._lock:
            self._end_lease(key, token)

    async def update(self, key: str, stored: Stored, /, *, ttl: float) -> None:
        """Replace the key's response, if it has one with the same fingerprint."""
        with self._lock:
            if (held := self._responses.get(key)) and held[1].fingerprint == stored.fingerprint:
                self._responses[key] = (self._clock() + ttl, stored)
                self._responses.move_to_end(key)

    def _end_lease(self, key: str, token: str) -> bool:
        is_held = key in self._leases and self._leases[key][1].token == token
        if is_held:
            del self._leases[key]
        return is_held

    def _make_room(self, now: float) -> None:
        if len(self._leases) >= self._max_entries:
            self._leases = {key: lease for key, lease in self._leases.items() if lease[0] > now}
        if len(self._leases) >= self._max_entries:
            message = f"{self._max_entries} requests with keys are in progress (max_entries)"
            raise TryLater(message, status=503, kind="store-unavailable")
        while len(self._leases) + len(self._responses) >= self._max_entries:
            self._responses.popitem(last=False)
