"""Doing a request's work once for its key."""

from __future__ import annotations

import json
from collections.abc import Awaitable, Callable
from hashlib import sha256
from typing import Any

from agent_adapter.authoring import log_failure
from agent_adapter.errors import AdapterError
from agent_adapter.integrations.base.serving import RequestRefused

from ._log import log
from ._messages import ServiceResponse
from ._ports._idempotency import Claim, IdempotencyStore, Stored
from ._problems import TryLater, in_progress

REPLAYED = "idempotent-replayed"
Work = Callable[[], Awaitable[tuple[ServiceResponse, bool]]]
"""Gives a response, and whether a repeat must get it too rather than try again."""


def digest(*parts: Any) -> str:
    return sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


class Keys:
    """An `IdempotencyStore` that fails closed before the work, and open after it."""

    def __init__(self, store: IdempotencyStore, ttl: float) -> None:
        self._store = store
        self._ttl = ttl

    async def claim(self, key: str, fingerprint: str) -> Claim:
        # A lease lasts as long as a response: if a worker dies, its call may have had its effect.
        try:
            return await self._store.claim(key, fingerprint, ttl=self._ttl)
        except AdapterError:
            raise
        except Exception as error:
            log_failure(log, "the idempotency store", error)
            message = "the idempotency store is unavailable, so nothing was run; try again"
            raise TryLater(message, status=503, kind="store-unavailable") from error

    async def complete(self, key: str, claim: Claim, response: ServiceResponse) -> None:
        stored = _stored(claim.fingerprint, response)
        await _logging_failure(self._store.complete(key, claim.token, stored, ttl=self._ttl))

    async def update(self, key: str, fingerprint: str, response: ServiceResponse) -> None:
        stored = _stored(fingerprint, response)
        await _logging_failure(self._store.update(key, stored, ttl=self._ttl))

    async def once(self, key: str, fingerprint: str, work: Work) -> ServiceResponse:
        claim = await self.claim(key, fingerprint)
        if claim.state == "new":
            response, is_final = await work()
            if is_final:
                await self.complete(key, Claim("new", claim.token, fingerprint), response)
            else:
                await _logging_failure(self._store.release(key, claim.token))
            return response
        if claim.fingerprint != fingerprint:
            message = "this Idempotency-Key was used for another request; use a new one"
            raise RequestRefused(message, status=409, kind="idempotency-key-reused")
        if (stored := claim.stored) is None:
            raise in_progress()
        headers = {**stored.headers, REPLAYED: "true"}
        return ServiceResponse(stored.status, stored.body, stored.media_type, headers)


def _stored(fingerprint: str, response: ServiceResponse) -> Stored:
    return Stored(
        fingerprint, response.status, response.body, response.media_type, response.headers
    )


async def _logging_failure(write: Awaitable[None]) -> None:
    try:
        await write
    except Exception as error:
        log_failure(log, "writing to the idempotency store", error)
