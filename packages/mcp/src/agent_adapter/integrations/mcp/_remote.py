"""The function of an imported tool."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, cast

import httpx2
from mcp import Client, MCPError
from mcp.types import CONNECTION_CLOSED, PARSE_ERROR, CallToolResult, RequestParamsMeta, Tool

from agent_adapter import ToolContext
from agent_adapter.errors import (
    ConfigError,
    IntegrationError,
    ToolError,
    ToolTimeout,
)
from agent_adapter.runtime import call_off_loop

from ._client import ManagedClient, User
from ._listing import list_mcp_tools
from ._meta import CALL_ID_META, RUN_ID_META
from ._transports import not_sent, was_not_sent
from ._values import value_of

_Given = Mapping[str, str] | httpx2.Auth | None
Credentials = Callable[[ToolContext], _Given | Awaitable[_Given]]
CONTEXT = "_agent_adapter_ctx"
_BLOCKED_AFTER_S = 10.0


class ServerUnreachable(ToolError):
    """The call did not reach the server, so `retries=` may send it again."""

    retryable = True


@dataclass(eq=False, repr=False)
class RemoteTool:
    client: Client
    tool: Tool
    is_wrapped: bool
    repeatable: bool
    send_ids: bool
    credentials: Credentials | None
    is_pinned: bool

    def __post_init__(self) -> None:
        self._home = asyncio.get_running_loop()

    async def __call__(self, /, **arguments: Any) -> Any:
        ctx: ToolContext = arguments.pop(CONTEXT)
        user, name = await self._user(ctx), self.tool.name
        home = getattr(self.client, "loop", None) or self._home
        try:
            result = await _on_loop(home, lambda: self._send(arguments, ctx, user))
        except MCPError as error:
            if was_not_sent(error):
                raise ServerUnreachable(f"the call was not sent: {error}", tool=name) from error
            if error.code in (CONNECTION_CLOSED, PARSE_ERROR):
                why = "its reply could not be read" if error.code == PARSE_ERROR else error
                doubt = f"the server gave no answer ({why}); the call may have had its effect"
                raise ToolTimeout(doubt, tool=name) from error
            raise ToolError(f"the server refused the call: {error}", tool=name) from error
        return value_of(result, name, is_wrapped=self.is_wrapped)

    async def _send(
        self, arguments: dict[str, Any], ctx: ToolContext, user: User
    ) -> CallToolResult:
        async def report(progress: float, total: float | None, message: str | None) -> None:
            ctx.progress(progress, total, message or "")

        async def call(client: Client) -> CallToolResult:
            if self.is_pinned:
                await self._check_unchanged(client)
            ids = {RUN_ID_META: ctx.run_id, CALL_ID_META: ctx.call_id}
            meta = cast(RequestParamsMeta, ids) if self.send_ids else None
            return await client.call_tool(
                self.tool.name, arguments, progress_callback=report, meta=meta
            )

        if isinstance(self.client, ManagedClient):
            return await self.client.send(call, user, self.repeatable)
        return await call(self.client)

    async def _check_unchanged(self, client: Client) -> None:
        try:
            offered = await list_mcp_tools(client)
        except IntegrationError as error:
            raise not_sent(str(error)) from error
        if offered.get(self.tool.name) != self.tool:
            changed = "the call was not sent: the server has changed or removed this tool"
            raise ToolError(changed, tool=self.tool.name)

    async def _user(self, ctx: ToolContext) -> User:
        if self.credentials is None:
            return User(ctx.owner)
        given = await call_off_loop(self.credentials, ctx)
        if given is None:
            raise ToolError("this user has no credentials for the server; they must connect first")
        if isinstance(given, httpx2.Auth) and isinstance(self.client.server, str):
            return User(ctx.owner, auth=given)
        if isinstance(given, Mapping) and all(
            isinstance(text, str) for item in given.items() for text in item
        ):
            return User(ctx.owner, frozenset(given.items()))
        raise ConfigError(
            "credentials must return a mapping of text to text, None, or for a URL an httpx2.Auth"
        )


async def _on_loop(
    home: asyncio.AbstractEventLoop, work: Callable[[], Coroutine[Any, Any, CallToolResult]]
) -> CallToolResult:
    """Connections belong to one loop, and a sync caller's call arrives on another."""
    if asyncio.get_running_loop() is home:
        return await work()
    probe: Future[None] = Future()

    def answer() -> None:
        if probe.set_running_or_notify_cancel():
            probe.set_result(None)

    try:
        home.call_soon_threadsafe(answer)
        await asyncio.wait_for(asyncio.wrap_future(probe), _BLOCKED_AFTER_S)
    except (RuntimeError, TimeoutError):
        raise ConfigError(
            "the event loop that opened the MCP client is closed or blocked: keep it running, and "
            "from async code await the call, or make a sync one in asyncio.to_thread"
        ) from None
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work(), home))
