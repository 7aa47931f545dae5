"""What an HTTP request passes between authentication and the SDK."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from mcp.types import INVALID_REQUEST, PARSE_ERROR
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from agent_adapter.integrations.base.serving import (
    RequestRefused,
    decode_json,
    read_body,
    require_local_client,
)

CANCELS_ONCE = "agent_adapter.cancels_once"
"""In the scope of a request that asyncio cancels, and not the SDK."""
# Most calls are over by then, and so never pay for a watcher.
_WATCH_AFTER_S = 0.05


@dataclass
class Endpoint:
    plain: ASGIApp
    streaming: ASGIApp | None
    """Answers a request that asks for progress, when `plain` answers with one JSON document."""
    answers_in_json: bool
    is_local: bool
    check_host: Callable[[str | None, str | None], None] | None
    max_body_bytes: int
    body_timeout_s: float
    is_running: bool = False

    def __post_init__(self) -> None:
        # Parsing addresses is slow, and few differ. A refusal is raised, so it is never kept.
        self._check_peer = lru_cache(maxsize=256)(self._check)

    def _check(self, client: str | None, host: str | None, origin: str | None) -> None:
        if self.is_local:
            require_local_client(client)
        if self.check_host is not None:
            self.check_host(host, origin)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = {name: value.decode("latin-1") for name, value in scope["headers"]}
        try:
            self._admit(scope, headers)
            if scope["method"] != "POST":
                await self.plain(scope, receive, send)
                return
            body = await read_body(
                receive,
                content_length=headers.get(b"content-length"),
                max_bytes=self.max_body_bytes,
                timeout_s=self.body_timeout_s,
            )
            message = decode_json(body)
        except RequestRefused as refusal:
            code = PARSE_ERROR if refusal.status == 400 else INVALID_REQUEST
            error = {"code": code, "message": str(refusal), "data": {"kind": refusal.kind}}
            reply = JSONResponse({"jsonrpc": "2.0", "id": None, "error": error}, refusal.status)
            await reply(scope, receive, send)
            return
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        accepts_stream = "text/event-stream" in headers.get(b"accept", "")
        is_modern = headers.get(b"mcp-protocol-version") in MODERN_PROTOCOL_VERSIONS
        if self.streaming is not None and accepts_stream and _wants_progress(message):
            await self.streaming(scope, replay, send)
        elif self.answers_in_json and is_modern and _method(message) == "tools/call":
            await self._until_disconnect(scope, replay, send)
        else:
            await self.plain(scope, replay, send)

    def _admit(self, scope: Scope, headers: dict[bytes, str]) -> None:
        client = (scope.get("client") or [None])[0]
        self._check_peer(client, headers.get(b"host"), headers.get(b"origin"))
        if not self.is_running:
            raise RequestRefused(
                "the MCP app is not running: an app that mounts it must enter "
                "`mcp_app.router.lifespan_context(mcp_app)` in its own lifespan",
                status=503,
                kind="not-ready",
            )

    async def _until_disconnect(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Since 2026-07-28 a client cancels by hanging up, which the SDK sees only in a stream."""
        watchers = []

        async def watch() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass
            limit.reschedule(0)

        timer = asyncio.get_running_loop().call_later(
            _WATCH_AFTER_S, lambda: watchers.append(asyncio.create_task(watch()))
        )
        try:
            async with asyncio.timeout(None) as limit:
                await self.plain({**scope, CANCELS_ONCE: True}, receive, send)
        except TimeoutError:
            if not limit.expired():
                raise
        finally:
            timer.cancel()
            for watcher in watchers:
                watcher.cancel()


def _method(message: Any) -> Any:
    return message.get("method") if isinstance(message, dict) else None


def _wants_progress(message: Any) -> bool:
    try:
        return "progressToken" in message["params"]["_meta"]
    except (KeyError, TypeError):
        return False
