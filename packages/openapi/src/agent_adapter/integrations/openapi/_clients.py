"""An HTTP client for each caller, so that no connection serves two."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import AsyncIterator, Callable, Hashable
from contextlib import asynccontextmanager
from contextvars import ContextVar
from functools import cache

import httpx

from agent_adapter.runtime import LoopLocal

MAX_IDLE_CLIENTS = 128
LOGGED_AS: ContextVar[str] = ContextVar("agent_adapter.openapi.logged_as", default="")
"""What httpx logs in place of the URL, which can hold a key or a `fixed=` value."""

# Loading the certificates is nearly all that a client costs.
_tls = cache(httpx.create_ssl_context)


def default_client() -> httpx.AsyncClient:
    return httpx.AsyncClient(verify=_tls())


class Clients:
    """The clients of one event loop, the least recently used first."""

    def __init__(self) -> None:
        self._clients: dict[Hashable, httpx.AsyncClient] = {}
        self._calls: Counter[Hashable] = Counter()

    @asynccontextmanager
    async def of(
        self, caller: Hashable, factory: Callable[[], httpx.AsyncClient]
    ) -> AsyncIterator[httpx.AsyncClient]:
        client = self._clients.pop(caller) if caller in self._clients else factory()
        self._clients[caller] = client
        self._calls[caller] += 1
        try:
            yield client
        finally:
            self._calls -= Counter([caller])
            idle = [key for key in self._clients if key not in self._calls]
            for oldest in [self._clients.pop(key) for key in idle[:-MAX_IDLE_CLIENTS]]:
                await oldest.aclose()

    async def aclose(self) -> None:
        while self._clients:
            await self._clients.popitem()[1].aclose()


# One for all imports: a table that went with its registry would leave its sockets unclosed.
CLIENTS = LoopLocal(Clients, close=Clients.aclose)


def _hide_url(record: logging.LogRecord) -> bool:
    if (shown := LOGGED_AS.get()) and isinstance(record.args, tuple):
        record.args = tuple(shown if isinstance(a, httpx.URL) else a for a in record.args)
    return True


logging.getLogger("httpx").addFilter(_hide_url)
