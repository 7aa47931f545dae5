"""A 2026-07-28 call that wants only its result, as one POST.

Through the SDK and its HTTP client, that request costs more than all the rest of a relayed call.
"""

from __future__ import annotations

import itertools
import json
import re
from collections.abc import Mapping
from functools import cache
from ssl import SSLContext
from urllib.request import getproxies

import aiohttp
import httpx2
from mcp import MCPError, types
from mcp.shared.inbound import encode_header_value
from mcp.types.methods import validate_server_result
from opentelemetry import propagate

from .._mending import UNREADABLE, well_formed
from .._results import Wire
from .._transports import not_sent, refusal_of, too_large

_KEEP_ALIVE_S = 4.0  # many servers hang up after five
_EVENT_END = re.compile(rb"\r\n\r\n|\n\n|\r\r")
_CAPABILITIES: Wire = {
    "elicitation": {"form": {}, "url": {}},
    "sampling": {},
    "roots": {"listChanged": True},
}


@cache
def _trust() -> SSLContext:
    return httpx2.create_ssl_context()


class Direct:
    def __init__(self, url: str, max_bytes: int) -> None:
        self._url, self._max_bytes, self._ids = url, max_bytes, itertools.count(1)
        self._http: aiohttp.ClientSession | None = None
        parsed, proxies = httpx2.URL(url), getproxies()
        self.is_usable = not (parsed.userinfo or proxies.keys() & {parsed.scheme, "all"})
        """Proxies, logins and redirects are left to the SDK."""

    async def close(self) -> None:
        if self._http is not None:
            await self._http.close()

    async def call_tool(
        self, params: Wire, version: str, asks: frozenset[str], headers: Mapping[str, str]
    ) -> Wire | None:
        """The result, or None if the server has only said to ask elsewhere."""
        meta = {
            types.PROTOCOL_VERSION_META_KEY: version,
            types.CLIENT_CAPABILITIES_META_KEY: {name: _CAPABILITIES[name] for name in asks},
        }
        propagate.inject(meta)  # the trace goes on in the server, as it does through the SDK
        request = {"jsonrpc": "2.0", "id": next(self._ids), "method": "tools/call"}
        body = json.dumps(request | {"params": params | {"_meta": meta}}).encode()
        own = {
            "Accept": "application/json, text/event-stream",
            "Content-Type": "application/json",
            "Mcp-Protocol-Version": version,
            "Mcp-Method": "tools/call",
            "Mcp-Name": encode_header_value(params["name"]),
        }
        try:
            async with self._session().post(
                self._url, data=body, headers={**headers, **own}, allow_redirects=False
            ) as response:
                if response.status in (307, 308):
                    self.is_usable = False
                    return None
                content = await self._read(response)
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            raise not_sent(f"the server could not be reached ({type(error).__name__})") from None
        except aiohttp.ClientError as error:
            broke = f"the connection broke ({type(error).__name__})"
            raise MCPError(types.CONNECTION_CLOSED, broke) from None
        if (refusal := refusal_of(response.status, content)) is not None:
            raise refusal
        return _result_in(well_formed(content), response.status, version)

    def _session(self) -> aiohttp.ClientSession:
        if self._http is None:
            is_secure = self._url.lower().startswith("https:")
            self._http = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(
                    limit=0, keepalive_timeout=_KEEP_ALIVE_S, ssl=_trust() if is_secure else True
                ),
                cookie_jar=aiohttp.DummyCookieJar(),  # callers share the pool
                timeout=aiohttp.ClientTimeout(sock_connect=30),
            )
        return self._http

    async def _read(self, response: aiohttp.ClientResponse) -> bytes:
        """The body, or of a stream the event that is the reply."""
        content, is_stream = bytearray(), response.content_type == "text/event-stream"
        async for chunk in response.content.iter_any():
            content += chunk
            if len(content) > self._max_bytes:
                raise too_large(self._max_bytes)
            if is_stream and _EVENT_END.search(content, max(len(content) - len(chunk) - 3, 0)):
                *events, rest = _EVENT_END.split(content)
                if reply := next(filter(_is_reply, map(_data_of, events)), None):
                    return reply
                content = bytearray(rest)
        if is_stream:
            raise MCPError(types.CONNECTION_CLOSED, "its stream ended with no reply")
        return bytes(content)


def _data_of(event: bytes) -> bytes:
    return b"\n".join(line[5:] for line in event.splitlines() if line.startswith(b"data:"))


def _is_reply(data: bytes) -> bool:
    try:
        return bool(data.strip()) and "method" not in json.loads(data)
    except (ValueError, TypeError, RecursionError):
        return True  # and an unreadable one


def _result_in(content: bytes, status: int, version: str) -> Wire:
    try:
        reply = types.jsonrpc_message_adapter.validate_json(content, by_name=False)
        if isinstance(reply, types.JSONRPCError):
            raise MCPError.from_error_data(reply.error)
        if isinstance(reply, types.JSONRPCResponse) and status < 300:
            validate_server_result("tools/call", version, reply.result)
            return reply.result
    except ValueError:
        pass
    if status < 300:
        raise MCPError.from_error_data(UNREADABLE)
    raise MCPError(types.INTERNAL_ERROR, f"HTTP {status}")
