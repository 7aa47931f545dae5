"""Doing a request's work once for its key."""

from __future__ import annotations

import json
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, nullcontext
from hashlib import sha256
from typing import Any, Literal

from agent_adapter.authoring import log_failure
from agent_adapter.integrations.base.serving import RequestRefused
from agent_adapter.runtime import uncancelled
from agent_adapter.state import Key, Lease, StateStore, failing_closed

from ._log import log
from ._messages import ServiceResponse
from ._ports._idempotency import Claim, IdempotencyStore, StateIdempotencyStore, Stored
from ._problems import in_progress

REPLAYED = "idempotent-replayed"
LEASE_S = 10.0
"""How long after a worker's last sign of life another may take its keys."""
_RUNNING = "running-lease"
Ending = Literal["final", "free", "unknown"]
"""A repeat gets this response; or the key is free again; or the next request takes it over."""
Work = Callable[[Claim], Awaitable[tuple[ServiceResponse, Ending]]]


def digest(*parts: Any) -> str:
    return sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


class Keys:
    """An `IdempotencyStore` that fails closed before the work, and open after it."""

    def __init__(self, store: IdempotencyStore, ttl: float) -> None:
        self._store, self._ttl = store, ttl
        self._on_state = store if isinstance(store, StateIdempotencyStore) else None

    def are_in(self, state: StateStore | None) -> bool:
        return self._on_state is not None and self._on_state.state is state

    async def claim(
        self, key: str, fingerprint: str, owner: str, life: Lease | None = None
    ) -> Claim:
        # A claim lasts as long as a response: if a worker dies, its call may have had its effect.
        with failing_closed("the idempotency store"):
            if self._on_state is None:
                return await self._store.claim(key, fingerprint, ttl=self._ttl)
            return await self._on_state.take(
                key, fingerprint, ttl=self._ttl, owner=owner, life=life
            )

    async def update(self, key: str, fingerprint: str, response: ServiceResponse) -> None:
        stored = _stored(fingerprint, response)
        await _logging_failure(self._store.update(key, stored, ttl=self._ttl))

    async def once(self, key: str, fingerprint: str, owner: str, work: Work) -> ServiceResponse:
        life = self._life(key, owner)
        claim = await self.claim(key, fingerprint, owner, life)
        if claim.state in ("new", "taken_over"):
            async with life or nullcontext():
                response, ending = await work(claim)
                if ending == "final":
                    done = _stored(fingerprint, response)
                    await _logging_failure(
                        self._store.complete(key, claim.token, done, ttl=self._ttl)
                    )
                elif ending == "free":
                    await _logging_failure(self._store.release(key, claim.token))
            return response
        if claim.fingerprint != fingerprint:
            message = "this Idempotency-Key was used for another request; use a new one"
            raise RequestRefused(message, status=409, kind="idempotency-key-reused")
        if (stored := claim.stored) is None:
            raise in_progress()
        headers = {**stored.headers, REPLAYED: "true"}
        return ServiceResponse(stored.status, stored.body, stored.media_type, headers)

    @asynccontextmanager
    async def running(self, name: str) -> AsyncIterator[None]:
        """In the block, other workers can tell that the work called `name` is alive."""
        if self._on_state is None:
            yield
            return
        # Its own lease, since rivals for the work come and go, and any of them may win it.
        key, labels = Key(_RUNNING, secrets.token_hex(16)), (digest(name),)
        life = Lease(self._on_state.state, key, ttl=LEASE_S, labels=labels)
        with failing_closed("the idempotency store"):
            await life.take()
        async with life:
            yield

    async def may_be_running(self, name: str) -> bool:
        if self._on_state is None:
            return True
        with failing_closed("the idempotency store"):
            page = await self._on_state.state.find(_RUNNING, label=digest(name))
        return bool(page.records or page.after)

    def _life(self, name: str, owner: str) -> Lease | None:
        if self._on_state is None:
            return None
        key = Key("idempotency-lease", digest(name))
        return Lease(self._on_state.state, key, ttl=LEASE_S, owner=owner)


def _stored(fingerprint: str, response: ServiceResponse) -> Stored:
    return Stored(
        fingerprint, response.status, response.body, response.media_type, response.headers
    )


async def _logging_failure(write: Awaitable[None]) -> None:
    try:
        await uncancelled(write)
    except Exception as error:
        log_failure(log, "writing to the idempotency store", error)
