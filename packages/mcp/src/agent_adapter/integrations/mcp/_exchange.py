"""One HTTP request of a session, as the SDK's `DispatchContext`."""

from __future__ import annotations

import asyncio
import json
import secrets
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

import anyio
from mcp import MCPError
from mcp.shared.dispatcher import CallOptions
from mcp.shared.message import ServerMessageMetadata
from mcp.shared.transport_context import TransportContext
from mcp.types import CONNECTION_CLOSED, ErrorData
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Send

from ._results import Wire

EXCHANGE = "agent_adapter.exchange"
"""The key of a request's `Exchange` in its scope."""
_STREAM = {"content-type": "text/event-stream", "cache-control": "no-cache, no-transform"}


class Exchange:
    """It answers with one JSON document, unless something has to be sent before the answer."""

    is_cancelled: Callable[[], Awaitable[bool]]
    """Whether the client has cancelled it, by telling any worker."""
    reply_to: Callable[[str], Awaitable[Wire]]

    def __init__(self, request: Request, send: Send, message: Wire) -> None:
        self.request, self._send = request, send
        self.request_id = message.get("id")
        self.can_send_request = "text/event-stream" in request.headers.get("accept", "")
        self.transport = TransportContext(
            kind="streamable-http", can_send_request=self.can_send_request, headers=request.headers
        )
        self.message_metadata = ServerMessageMetadata(request_context=request)
        self.cancel_requested = anyio.Event()
        self.headers: dict[str, str] = {}
        self.is_gone = self.is_streaming = False
        meta = (message.get("params") or {}).get("_meta")
        self._progress_token = meta.get("progressToken") if isinstance(meta, dict) else None
        self._turn = asyncio.Lock()
        request.scope[EXCHANGE] = self

    async def send_raw_request(
        self, method: str, params: Mapping[str, Any] | None, opts: CallOptions | None = None
    ) -> Wire:
        if self.is_gone or not self.can_send_request:
            raise MCPError(CONNECTION_CLOSED, "the client cannot be reached")
        id = secrets.token_hex(8)
        await self._event({"id": id, "method": method, "params": params or {}})
        reply = await self.reply_to(id)
        if "error" in reply:
            raise MCPError.from_error_data(ErrorData.model_validate(reply["error"]))
        return dict(reply["result"])

    async def notify(
        self, method: str, params: Mapping[str, Any] | None, opts: CallOptions | None = None
    ) -> None:
        await self._event({"method": method, "params": params or {}})

    async def progress(
        self, progress: float, total: float | None = None, message: str | None = None
    ) -> None:
        if self._progress_token is not None:
            said = {"progress": progress, "total": total, "message": message}
            params = {name: value for name, value in said.items() if value is not None}
            await self.notify(
                "notifications/progress", params | {"progressToken": self._progress_token}
            )

    async def keep_open(self) -> None:
        await self._write(b": open\n\n")

    async def answer(self, outcome: Wire | None) -> None:
        """End the response, with the request's `result` or `error`."""
        reply = outcome and {"id": self.request_id, **outcome}
        if self.is_streaming:
            await self._write(_frame(reply) if reply else b"", is_last=True)
        else:
            self.is_gone = True
            response = Response(_json(reply or {}), 200, self.headers, "application/json")
            await response(self.request.scope, self.request.receive, self._send)

    async def _event(self, message: Wire) -> None:
        if self.can_send_request:
            await self._write(_frame(message))

    async def _write(self, body: bytes, is_last: bool = False) -> None:
        async with self._turn:
            if self.is_gone:
                return
            if not self.is_streaming:
                self.is_streaming = True
                named = _STREAM | {"x-accel-buffering": "no"} | self.headers
                headers = [(name.encode(), value.encode()) for name, value in named.items()]
                await self._send({"type": "http.response.start", "status": 200, "headers": headers})
            self.is_gone = is_last
            await self._send({"type": "http.response.body", "body": body, "more_body": not is_last})


def _json(message: Wire) -> bytes:
    return json.dumps({"jsonrpc": "2.0", **message}, separators=(",", ":")).encode()


def _frame(message: Wire) -> bytes:
    return b"event: message\ndata: " + _json(message) + b"\n\n"
