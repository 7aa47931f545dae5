"""Client transports that say whether a request which failed can have run."""

from __future__ import annotations

import json
import secrets
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AbstractAsyncContextManager, aclosing, asynccontextmanager, suppress
from typing import Any

import anyio
import httpx2
from mcp import MCPError, StdioServerParameters
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import CONNECTION_CLOSED, PARSE_ERROR, JSONRPCError
from pydantic import ValidationError

from ._mending import mended, well_formed
from ._stdio import stdio_transport

# It never leaves the process, so no server can claim that a call did not reach it.
_NOT_SENT = secrets.token_hex(8)
REFUSED = -32001
_TIMEOUT = httpx2.Timeout(30.0, read=300.0)


def was_not_sent(error: MCPError) -> bool:
    return bool(error.error.data == _NOT_SENT)


def is_ours(error: MCPError) -> bool:
    """Whether it may be the transport's word for a failure, and not the server's reply."""
    return error.code in (CONNECTION_CLOSED, PARSE_ERROR, REFUSED)


def not_sent(message: str) -> MCPError:
    return MCPError(CONNECTION_CLOSED, message, _NOT_SENT)


class _MendedEvents(httpx2.AsyncByteStream):
    def __init__(self, response: httpx2.Response, max_bytes: int) -> None:
        self._response, self._max_bytes = response, max_bytes

    async def __aiter__(self) -> AsyncIterator[bytes]:
        line = bytearray()
        async with aclosing(self._response.aiter_bytes()) as chunks:
            async for chunk in chunks:
                end = max(chunk.rfind(b"\n"), chunk.rfind(b"\r")) + 1
                if end or len(line) > self._max_bytes:  # the SDK refuses a line that long
                    yield well_formed(bytes(line) + chunk[:end])
                    line.clear()
                line += chunk[end:]
        yield bytes(line)

    async def aclose(self) -> None:
        await self._response.aclose()


class _HttpClient(httpx2.AsyncClient):
    """One failed request gets an error of its own; the SDK would end all that are in flight."""

    def __init__(self, max_bytes: int, **options: Any) -> None:
        super().__init__(**options)
        self._max_bytes = max_bytes

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        if request.method != "POST":
            return await super().send(request, **options)
        try:
            return await self._checked(await super().send(request, **options), request)
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout) as error:
            failure = not_sent(f"the server could not be reached ({type(error).__name__})")
        except (httpx2.TransportError, httpx2.DecodingError) as error:
            failure = MCPError(CONNECTION_CLOSED, f"the connection broke ({type(error).__name__})")
        except MCPError as error:
            failure = error
        reply = {"jsonrpc": "2.0", "id": None, "error": failure.error.model_dump()}
        headers = {"content-type": "application/json"}
        return httpx2.Response(503, headers=headers, content=json.dumps(reply), request=request)

    async def _checked(self, response: httpx2.Response, request: httpx2.Request) -> httpx2.Response:
        status, headers = response.status_code, response.headers.copy()
        is_json = headers.get("content-type", "").lower().startswith("application/json")
        if response.is_success and headers.get("content-type", "").startswith("text/event-stream"):
            headers.pop("content-encoding", None)
            events = _MendedEvents(response, self._max_bytes)
            return httpx2.Response(status, headers=headers, stream=events, request=request)
        if status < 400 and not (is_json and response.is_success):
            return response
        try:
            # The protocol says 404, and many servers say 400.
            if status in (400, 404) and "mcp-session-id" in request.headers:
                raise not_sent("the server has ended the session")
            content = await self._read(response) if is_json else b""
        finally:
            await response.aclose()
        if (refusal := refusal_of(status, content)) is not None:
            raise refusal
        headers.pop("content-encoding", None)
        return httpx2.Response(status, headers=headers, content=content, request=request)

    async def _read(self, response: httpx2.Response) -> bytes:
        content = bytearray()
        async with aclosing(response.aiter_bytes()) as chunks:
            async for chunk in chunks:
                content += chunk
                if len(content) > self._max_bytes:
                    raise too_large(self._max_bytes)
        return well_formed(bytes(content))


def too_large(max_bytes: int) -> MCPError:
    limit = f"the limit of {max_bytes} bytes, max_response_bytes"
    return MCPError(CONNECTION_CLOSED, f"its reply is larger than {limit}")


def refusal_of(status: int, content: bytes) -> MCPError | None:
    if status in (401, 403):
        return MCPError(REFUSED, f"the server refused the credentials (HTTP {status})")
    if status >= 500 and not _is_protocol_error(content):  # a proxy's, which knows no outcome
        return MCPError(CONNECTION_CLOSED, f"HTTP {status}")
    return None


def _is_protocol_error(content: bytes) -> bool:
    try:
        JSONRPCError.model_validate_json(content)
    except ValidationError:
        return False
    return True


@asynccontextmanager
async def over_http(
    url: str, headers: Mapping[str, str] | None, auth: httpx2.Auth | None, max_bytes: int
) -> AsyncIterator[Any]:
    async with _HttpClient(max_bytes, headers=headers, auth=auth, timeout=_TIMEOUT) as http:
        transport = streamable_http_client(url, http_client=http, max_sse_event_size=max_bytes)
        async with _watched(transport, lambda: None, anyio.CancelScope()) as streams:
            yield streams


def over_sse(
    url: str,
    headers: Mapping[str, str] | None,
    auth: httpx2.Auth | None,
    on_end: Callable[[], None],
) -> AbstractAsyncContextManager[Any]:
    """The HTTP+SSE transport of 2024-11-05."""
    reading = anyio.CancelScope()

    class EndsOnFailure(httpx2.AsyncClient):
        """After a POST fails the SDK sends no more, and leaves its requests waiting."""

        async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
            if request.method != "POST":
                return await super().send(request, **options)
            with suppress(httpx2.TransportError):
                response = await super().send(request, **options)
                if not response.is_error:
                    return response
                await response.aclose()
            reading.cancel()
            return httpx2.Response(202, request=request)  # or the SDK would log the URL

    def new_client(*_: Any, **__: Any) -> httpx2.AsyncClient:
        quiet_for_long = httpx2.Timeout(_TIMEOUT.connect, read=None)
        return EndsOnFailure(headers=headers, auth=auth, timeout=quiet_for_long)

    return _watched(sse_client(url, httpx_client_factory=new_client), on_end, reading)


def over_stdio(
    parameters: StdioServerParameters, on_end: Callable[[], None], max_bytes: int
) -> AbstractAsyncContextManager[Any]:
    return _watched(stdio_transport(parameters, max_bytes), on_end, anyio.CancelScope())


@asynccontextmanager
async def _watched(
    transport: AbstractAsyncContextManager[Any],
    on_end: Callable[[], None],
    reading: anyio.CancelScope,
) -> AsyncIterator[Any]:
    """`on_end` is called once the server has gone, so that no later call is sent to it."""
    relayed, reads = anyio.create_memory_object_stream[Any]()

    async def relay(source: Any) -> None:
        with relayed, suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
            with reading:
                async for message in source:
                    await relayed.send(mended(message))
            on_end()

    with relayed, reads:
        async with transport as (source, writes), anyio.create_task_group() as group:
            group.start_soon(relay, source)
            yield reads, writes
            group.cancel_scope.cancel()
