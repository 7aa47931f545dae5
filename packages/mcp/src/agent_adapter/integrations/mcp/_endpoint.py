"""What an HTTP request passes between authentication and the SDK."""

from __future__ import annotations

import asyncio
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

from mcp.types import INVALID_REQUEST, LOG_LEVEL_META_KEY, PARSE_ERROR
from mcp.types.version import HANDSHAKE_PROTOCOL_VERSIONS, MODERN_PROTOCOL_VERSIONS
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from agent_adapter.integrations.base.serving import (
    RequestRefused,
    decode_json,
    read_body,
    require_local_client,
)

from ._meta import LISTENS_UNTIL
from ._sessions import CANCELS_ONCE, SESSION_HEADER, WATCH_AFTER_S, Sessions

_STOP_POLL_S = 0.5
_CANCELLABLE = ("tools/call", "resources/read", "prompts/get")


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
    sessions: Sessions | None
    is_stopping: Callable[[], bool]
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
            await self._serve(scope, receive, send, headers)
        except RequestRefused as refusal:
            code = PARSE_ERROR if refusal.status == 400 else INVALID_REQUEST
            error = {"code": code, "message": str(refusal), "data": {"kind": refusal.kind}}
            reply = JSONResponse({"jsonrpc": "2.0", "id": None, "error": error}, refusal.status)
            await reply(scope, receive, send)

    async def _serve(
        self, scope: Scope, receive: Receive, send: Send, headers: dict[bytes, str]
    ) -> None:
        body, message = b"", {}
        if scope["method"] == "POST":
            body = await read_body(
                receive,
                content_length=headers.get(b"content-length"),
                max_bytes=self.max_body_bytes,
                timeout_s=self.body_timeout_s,
            )
            message = decode_json(body)
        if scope["method"] == "GET" or _method(message) == "subscriptions/listen":
            receive = partial(self._until_stopping, receive, scope.get(LISTENS_UNTIL, math.inf))
        version = headers.get(b"mcp-protocol-version")
        is_of_session = SESSION_HEADER.encode() in headers or _method(message) == "initialize"
        if self.sessions and is_of_session and version in (None, *HANDSHAKE_PROTOCOL_VERSIONS):
            return await self.sessions.handle(scope, receive, send, message)
        if scope["method"] != "POST":
            return await self.plain(scope, receive, send)
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        accepts_stream = "text/event-stream" in headers.get(b"accept", "")
        is_modern = version in MODERN_PROTOCOL_VERSIONS
        if self.streaming is not None and accepts_stream and _wants_reports(message):
            await self.streaming(scope, replay, send)
        elif self.answers_in_json and is_modern and _method(message) in _CANCELLABLE:
            await self._until_disconnect(scope, replay, send)
        else:
            await self.plain(scope, replay, send)
        return None

    async def _until_stopping(self, receive: Receive, ends_at: float) -> Message:
        """An endless stream would outlast its token, and hold up a server that is stopping."""
        received = asyncio.ensure_future(receive())
        try:
            while not (await asyncio.wait([received], timeout=_STOP_POLL_S))[0]:
                if self.is_stopping() or time.time() >= ends_at:
                    return {"type": "http.disconnect"}
            return received.result()
        finally:
            received.cancel()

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
            WATCH_AFTER_S, lambda: watchers.append(asyncio.create_task(watch()))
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


def _wants_reports(message: Any) -> bool:
    try:
        return any(
            key in message["params"]["_meta"] for key in ("progressToken", LOG_LEVEL_META_KEY)
        )
    except (KeyError, TypeError):
        return False
