"""The client of one request, as the server behind us reaches it."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from copy import deepcopy
from typing import Any, cast, get_args

import anyio
from mcp import MCPError
from mcp.shared.message import ServerMessageMetadata
from mcp.types import INVALID_REQUEST, LoggingLevel, Notification
from mcp.types import Request as Asked
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import RootModel

from agent_adapter import ToolContext
from agent_adapter.errors import ToolError

from .._callers import Request
from .._results import Wire

PEER = "agent_adapter.mcp.peer"
"""Its key in a call's `extras`."""
ASKS = {
    "elicitation/create": "elicitation",
    "sampling/createMessage": "sampling",
    "roots/list": "roots",
}
LEVELS: tuple[str, ...] = get_args(LoggingLevel)
_MAX_UNSENT = 100


class Peer:
    def __init__(self, request: Request, level: str | None) -> None:
        self.request = request
        self.level = level
        """The least severe log message that it wants; with None, it wants none."""
        self.is_modern = request.protocol_version in MODERN_PROTOCOL_VERSIONS
        can = request.session.client_capabilities
        self.asks = frozenset(a for a in ASKS.values() if getattr(can, a, None) is not None)
        """What it can be asked for."""
        self.question: asyncio.Future[Wire] = asyncio.get_running_loop().create_future()
        """Since 2026-07-28 a question goes back as the result, and a new request has the answer."""
        self.answer: asyncio.Future[Wire] | None = None
        self.media: list[str] = []
        self._kept: tuple[object, Wire | MCPError] | None = None
        self._turn, self._unsent = asyncio.Lock(), 0

    @staticmethod
    def of(ctx: ToolContext) -> Peer | None:
        return ctx.extras.get(PEER)

    @property
    def wants_progress(self) -> bool:
        return "progress_token" in (self.request.meta or ())

    async def ask(self, requests: dict[str, Wire]) -> dict[str, Wire]:
        """The client's answer to each request, by its key."""
        for asked in requests.values():
            if (needed := ASKS.get(asked["method"], "that")) not in self.asks:
                raise cannot_ask(needed)
        if not self.is_modern:
            return {key: await self._ask_now(asked) for key, asked in requests.items()}
        async with self._turn:
            self.answer = asyncio.get_running_loop().create_future()
            if self.question.done():  # its asker gave up
                raise cannot_ask("an answer")
            self.question.set_result(requests)
            return await self.answer

    async def _ask_now(self, asked: Wire) -> Wire:
        request = Asked[Any, str](method=asked["method"], params=asked.get("params"))
        about = ServerMessageMetadata(related_request_id=self.request.request_id)
        session = self.request.session
        return (await session.send_request(cast(Any, request), RootModel[Wire], None, about)).root

    async def tell(self, method: str, params: Wire) -> None:
        """Send a notification. A client that reads slowly misses some."""
        if self._unsent >= _MAX_UNSENT or not self._wants(method, params):
            return
        self._unsent += 1
        notification: Any = Notification[Any, str](method=method, params=params)
        try:
            with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                await self.request.session.send_notification(notification, self.request.request_id)
        finally:
            self._unsent -= 1

    def _wants(self, method: str, params: Wire) -> bool:
        if method != "notifications/message":
            return True
        return self.level is not None and params["level"] in LEVELS[LEVELS.index(self.level) :]

    def keep(self, outcome: object, reply: Wire | MCPError) -> None:
        """Note the server's own reply, and the value or error that the executor gets for it."""
        self._kept = (outcome.args if isinstance(outcome, ToolError) else deepcopy(outcome), reply)

    def unchanged(self, outcome: object) -> Wire | None:
        """The server's own reply, unless a guard or a hook has changed what it came to."""
        said = outcome.args if isinstance(outcome, ToolError) else outcome
        if self._kept is None or self._kept[0] != said:
            return None
        if isinstance(reply := self._kept[1], MCPError):
            raise reply
        return reply


def cannot_ask(what: str) -> MCPError:
    return MCPError(INVALID_REQUEST, f"the client cannot be asked for {what}")
