"""Client transports that say whether a request which failed can have run."""

from __future__ import annotations

import json
import secrets
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
import httpx2
from mcp import MCPError, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import CONNECTION_CLOSED

# It never leaves the process, so no server can claim that a call did not reach it.
_NOT_SENT = secrets.token_hex(8)
REFUSED = -32001
_TIMEOUT = httpx2.Timeout(30.0, read=300.0)


def was_not_sent(error: MCPError) -> bool:
    return bool(error.error.data == _NOT_SENT)


def not_sent(message: str) -> MCPError:
    return MCPError(CONNECTION_CLOSED, message, _NOT_SENT)


class _HttpClient(httpx2.AsyncClient):
    """One failed request gets an error of its own; the SDK would end all that are in flight."""

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        if request.method != "POST":
            return await super().send(request, **options)
        try:
            response = await super().send(request, **options)
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout) as error:
            failure = not_sent(f"the server could not be reached ({type(error).__name__})")
        except httpx2.TransportError as error:
            failure = MCPError(CONNECTION_CLOSED, f"the connection broke ({type(error).__name__})")
        else:
            status = response.status_code
            if status in (401, 403):
                failure = MCPError(REFUSED, f"the server refused the credentials (HTTP {status})")
            elif status == 404 and "mcp-session-id" in request.headers:
                failure = not_sent("the server has ended the session")
            else:
                return response
            await response.aclose()
        reply = {"jsonrpc": "2.0", "id": None, "error": failure.error.model_dump()}
        headers = {"content-type": "application/json"}
        return httpx2.Response(503, headers=headers, content=json.dumps(reply), request=request)


@asynccontextmanager
async def over_http(
    url: str, headers: Mapping[str, str] | None, auth: httpx2.Auth | None
) -> AsyncIterator[Any]:
    async with (
        _HttpClient(headers=headers, auth=auth, timeout=_TIMEOUT) as http,
        streamable_http_client(url, http_client=http) as streams,
    ):
        yield streams


@asynccontextmanager
async def over_stdio(
    parameters: StdioServerParameters, on_exit: Callable[[], None]
) -> AsyncIterator[Any]:
    """`on_exit` is called once the process has gone, so that no later call is sent to it."""
    relayed, reads = anyio.create_memory_object_stream[Any]()

    async def relay(source: Any) -> None:
        with relayed, suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
            async for message in source:
                await relayed.send(message)
            on_exit()

    with relayed, reads:
        async with stdio_client(parameters) as (source, writes), anyio.create_task_group() as group:
            group.start_soon(relay, source)
            yield reads, writes
            group.cancel_scope.cancel()
