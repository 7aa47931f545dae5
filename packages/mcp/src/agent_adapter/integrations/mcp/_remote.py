"""The function of an imported tool."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from mcp import Client, MCPError
from mcp.types import (
    CONNECTION_CLOSED,
    MISSING_REQUIRED_CLIENT_CAPABILITY,
    PARSE_ERROR,
    SERVER_INFO_META_KEY,
    URL_ELICITATION_REQUIRED,
    CallToolResult,
    RequestParamsMeta,
    Tool,
)

from agent_adapter import ToolContext
from agent_adapter.errors import (
    ConfigError,
    IntegrationError,
    ToolError,
    ToolTimeout,
)

from ._client import Credentials, ManagedClient, User, user_for
from ._listing import list_mcp_tools
from ._meta import CALL_ID_META, ERROR_KIND_META, RUN_ID_META
from ._relay.peer import Peer
from ._relay.screening import Screen
from ._relay.upstream import Upstream
from ._transports import not_sent, was_not_sent
from ._values import value_of

CONTEXT = "_agent_adapter_ctx"
_BLOCKED_AFTER_S = 10.0
_FOR_THE_CLIENT = (MISSING_REQUIRED_CLIENT_CAPABILITY, URL_ELICITATION_REQUIRED)
T = TypeVar("T")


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
        name, client = self.tool.name, self.client
        home = getattr(client, "loop", None) or self._home
        try:
            if isinstance(client, Upstream):
                return await _on_loop(home, lambda: self._relay(client, arguments, ctx))
            user = await user_for(ctx, self.credentials, client.server)
            result = await _on_loop(home, lambda: self._send(arguments, ctx, user))
        except MCPError as error:
            failure, peer = failure_of(error, name), Peer.of(ctx)
            if peer is not None and error.code in _FOR_THE_CLIENT:
                data = error.data and await Screen.of(ctx).question(error.data)
                peer.keep(failure, MCPError(error.code, error.message, data))
            raise failure from error
        return value_of(result, name, is_wrapped=self.is_wrapped)

    async def _relay(self, upstream: Upstream, arguments: dict[str, Any], ctx: ToolContext) -> Any:
        name, peer = self.tool.name, Peer.of(ctx)
        reply = await upstream.request(
            "tools/call",
            {"name": name, "arguments": arguments},
            ctx,
            repeatable=self.repeatable,
            pinned=self.tool if self.is_pinned else None,
            credentials=self.credentials,
        )
        result = CallToolResult.model_validate(reply, by_name=False)
        # The SDK names the server that answers, and that is now this one.
        meta = {k: v for k, v in reply.pop("_meta", {}).items() if k != SERVER_INFO_META_KEY}
        reply |= {"resultType": "complete"} | ({"_meta": meta} if meta else {})
        try:
            value = value_of(result, name, is_wrapped=self.is_wrapped)
        except ToolError as error:
            if peer is not None:
                peer.keep(error, reply | {"_meta": {ERROR_KIND_META: error.kind} | meta})
            raise
        if peer is not None:
            peer.keep(value, reply)
        return value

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


def failure_of(error: MCPError, name: str) -> ToolError | ToolTimeout:
    if was_not_sent(error):
        return ServerUnreachable(f"the call was not sent: {error}", tool=name)
    if error.code in (CONNECTION_CLOSED, PARSE_ERROR):
        why = "its reply could not be read" if error.code == PARSE_ERROR else error
        doubt = f"the server gave no answer ({why}); the call may have had its effect"
        return ToolTimeout(doubt, tool=name)
    return ToolError(f"the server refused the call: {error}", tool=name)


async def _on_loop(
    home: asyncio.AbstractEventLoop, work: Callable[[], Coroutine[Any, Any, T]]
) -> T:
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
