"""An issuer's public keys, which rotate."""

from __future__ import annotations

import asyncio
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from jwt import PyJWK, PyJWTError

from agent_adapter.server._log import log

from ._discovery import discover
from ._http import IssuerUnavailable, fetch_json

_PAUSE_S = 5.0  # between fetches, so that made-up key ids cannot flood the issuer
_FRESH_S = 300.0
_USABLE_S = 3600.0  # while the issuer is down


class SigningKeys:
    def __init__(
        self, issuer: str, jwks_url: str, algorithms: Sequence[str], clock: Callable[[], float]
    ) -> None:
        self.issuer = issuer
        self._jwks_url, self._algorithms, self._clock = jwks_url, algorithms, clock
        self._keys: list[PyJWK] = []
        self._fetched_at = self._tried_at = -math.inf
        self._failure = ""
        self._fetching: asyncio.Task[None] | None = None

    async def matching(self, key_id: str | None, algorithm: str) -> list[PyJWK]:
        """The keys that may have signed a token; `IssuerUnavailable` if nobody can tell."""
        found = self._held(key_id, algorithm)
        if found and self._clock() - self._fetched_at < _FRESH_S:
            return found
        fetching = self._fetch_if_due()
        if fetching and not (found and self._failure):  # an issuer that hangs delays callers once
            await asyncio.shield(fetching)
            found = self._held(key_id, algorithm)
        if self._failure and not found:
            raise IssuerUnavailable(self._failure)
        return found

    def _held(self, key_id: str | None, algorithm: str) -> list[PyJWK]:
        keys = self._keys if self._clock() - self._fetched_at < _USABLE_S else []
        return [k for k in keys if k.algorithm_name == algorithm and key_id in (None, k.key_id)]

    def _fetch_if_due(self) -> asyncio.Task[None] | None:
        task, loop = self._fetching, asyncio.get_running_loop()
        if task is not None and not task.done() and task.get_loop() is loop:
            return task
        if self._clock() - self._tried_at < _PAUSE_S:
            return None
        self._fetching = loop.create_task(self._fetch())
        return self._fetching

    async def _fetch(self) -> None:
        try:
            self._keys = await self._published()
        except IssuerUnavailable as error:
            if self._failure != str(error):
                log.warning("cannot fetch the keys of %s: %s", self.issuer, error)
            self._failure = str(error)
        else:
            self._fetched_at, self._failure = self._clock(), ""
        self._tried_at = self._clock()

    async def _published(self) -> list[PyJWK]:
        if not (url := self._jwks_url):
            endpoints = await discover(self.issuer)
            self.issuer, url = endpoints.issuer, endpoints.jwks_uri
        if not url:
            raise IssuerUnavailable("the issuer's discovery document has no jwks_uri: set jwks_url")
        status, document = await fetch_json(url)
        if status != 200 or not isinstance(listed := document.get("keys"), list):
            raise IssuerUnavailable(f"the issuer's key set is unreadable (HTTP {status})")
        return [key for entry in listed if isinstance(entry, dict) for key in self._keys_in(entry)]

    def _keys_in(self, entry: dict[str, Any]) -> list[PyJWK]:
        """One for each algorithm that fits, since Entra's keys, for one, name none."""
        keys = []
        for algorithm in self._algorithms if entry.get("use", "sig") == "sig" else ():
            if entry.get("alg", algorithm) == algorithm:
                with suppress(PyJWTError, ValueError, TypeError):
                    keys.append(PyJWK(entry, algorithm))
        return keys
