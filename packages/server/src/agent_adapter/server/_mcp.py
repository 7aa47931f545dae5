"""The MCP endpoint, behind the same authentication and `authorize` as the other routes."""

from __future__ import annotations

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from starlette.applications import Starlette
from starlette.types import Receive, Scope, Send

from agent_adapter import Principal, ToolContext, ToolSpec
from agent_adapter.errors import ConfigError, Forbidden
from agent_adapter.hooks import ToolInvocation
from agent_adapter.integrations.mcp import LISTENS_UNTIL, streamable_http_app

from ._asgi import respond
from ._messages import RequestInfo
from ._service import ToolService, failure_response
from ._tools import Tools

_CALLER = "agent_adapter.principal"


@dataclass(frozen=True, slots=True)
class _Screened(Principal):
    hidden: frozenset[str] = frozenset()
    """The tools that `authorize` refused, asked beforehand since a policy lists without waiting."""


class _Authorizing:
    """`authorize` as a policy. As over REST, it covers a client's calls, and not a tool's own."""

    def __init__(self, tools: Tools) -> None:
        self.tool_routes = tools

    def visible(self, spec: ToolSpec, ctx: ToolContext, /) -> bool:
        return bool(ctx.parent_call_id) or spec.name not in getattr(ctx.principal, "hidden", ())

    async def check(self, inv: ToolInvocation, /) -> None:
        principal = inv.ctx.principal
        if inv.ctx.parent_call_id:
            return
        if not (
            principal and await self.tool_routes.allows(principal, inv.spec, inv.call.arguments)
        ):
            raise Forbidden(f"you may not make this call of tool {inv.spec.name!r}")


class McpMount:
    def __init__(self, service: ToolService, options: Mapping[str, Any]) -> None:
        self._service = service
        executor = service.executor
        if service.tool_routes.authorize is not None:
            executor = executor.derive(policy=_Authorizing(service.tool_routes))
        own: dict[str, Any] = {
            "executor": executor,
            "path": "/mcp",
            "is_stopping": lambda: service.runs.is_draining,
            "principal": lambda request: request.request.scope[_CALLER],
            "max_body_bytes": service.max_body_bytes,
            "body_timeout_s": service.body_timeout_s,
            **service.gate.allowed,
        }
        if taken := sorted(options.keys() & {*own, "auth", "token_verifier", "allow_anonymous"}):
            raise ConfigError(f"mcp_options cannot set {taken}: MCP follows create_app's options")
        self._options: dict[str, Any] = {**options, **own}
        self._unused: Starlette | None = self._new_app()  # now, so that a bad option fails now

    def _new_app(self) -> Starlette:
        return streamable_http_app(self._service.executor.registry, **self._options)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[Starlette]:
        app, self._unused = self._unused or self._new_app(), None  # the SDK's runs only once
        async with app.router.lifespan_context(app):
            yield app

    async def handle(
        self, app: Starlette, request: RequestInfo, scope: Scope, receive: Receive, send: Send
    ) -> None:
        try:
            self._service.gate.check_source(request)
            principal = await self._screened(await self._service.gate.identify(request))
        except Exception as error:
            await respond(failure_response(error), receive, send)
        else:
            own: dict[str, Any] = {"path": "/mcp", "root_path": "", _CALLER: principal}
            expiry = principal.claims.get("exp")
            if isinstance(expiry, int | float) and "authorization" in request.headers:
                own[LISTENS_UNTIL] = expiry
            await app({**scope, **own}, receive, send)

    async def _screened(self, principal: Principal) -> Principal:
        tools, specs = self._service.tool_routes, self._service.executor.registry
        if tools.authorize is None:
            return principal
        hidden = [spec.name for spec in specs if not await tools.allows(principal, spec, None)]
        return _Screened(principal.id, principal.scopes, principal.claims, frozenset(hidden))
