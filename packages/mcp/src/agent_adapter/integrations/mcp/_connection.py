"""One connection to a server, opened and closed by a task of its own."""

from __future__ import annotations

import asyncio
import contextvars
import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import httpx2
from mcp import Client, MCPError

from agent_adapter.authoring import log_failure

from ._transports import not_sent

_CONNECT_WITHIN_S = 60.0
_HUNG_AFTER_S = 60.0
_log = logging.getLogger("agent_adapter.mcp")


class Connection:
    """The SDK's client must be left by the task that entered it, and in order; this need not."""

    def __init__(self, make: Callable[[Connection], Client]) -> None:
        self.users = 0
        self.is_spent = False
        """No new call may use it."""
        self.client: Client | None = None
        self._failure: BaseException | None = None
        self._probe: asyncio.Task[None] | None = None
        self._settled, self._closing = asyncio.Event(), asyncio.Event()
        # An empty context, since the connection outlives the call that first needed it.
        self.owner = asyncio.create_task(self._own(make), context=contextvars.Context())

    async def _own(self, make: Callable[[Connection], Client]) -> None:
        try:
            async with asyncio.timeout(_CONNECT_WITHIN_S) as limit, make(self) as client:
                limit.reschedule(None)
                # A call that has had its effect must not fail for the shape of its result.
                client.session.validate_tool_result = _accept  # type: ignore[method-assign]
                self.client = client
                self._settled.set()
                await self._closing.wait()
        except Exception as error:
            self._failure = _first_cause(error)
            if self.client is not None:
                log_failure(_log, "a connection to an MCP server", self._failure)
        finally:
            self.is_spent = True
            self._settled.set()
            if self._probe is not None:
                self._probe.cancel()

    async def opened(self) -> Client:
        await self._settled.wait()
        if self.client is not None:
            return self.client
        if isinstance(self._failure, MCPError):
            raise not_sent(self._failure.message) from self._failure
        cause = type(self._failure).__name__ if self._failure else "the connection closed"
        if isinstance(self._failure, httpx2.HTTPStatusError):
            cause = f"HTTP {self._failure.response.status_code}"
        raise not_sent(f"the server could not be started or reached ({cause})") from self._failure

    def retire(self) -> None:
        """Close it once the calls in flight have ended."""
        self.is_spent = True
        if not self.users:
            self.close()

    def retire_if_hung(self) -> None:
        """For when a caller has given up waiting: see whether the server answers anything."""
        if self.client is not None and self._probe is None and not self.is_spent:
            self._probe = asyncio.create_task(self._ask(self.client), context=contextvars.Context())

    async def _ask(self, client: Client) -> None:
        with suppress(Exception):  # an error is an answer too
            async with asyncio.timeout(_HUNG_AFTER_S) as limit:
                await client.list_tools(cache_mode="refresh")
        self._probe = None
        if limit.expired():
            self.retire()

    def close(self) -> None:
        self.is_spent = True
        if not self._closing.is_set() and not self._settled.is_set():
            self.owner.cancel()
        self._closing.set()


async def _accept(name: str, result: Any) -> None:
    pass


def _first_cause(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error
