"""The service as a Starlette app."""

from __future__ import annotations

import inspect
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, nullcontext
from functools import partial
from typing import Any, Unpack

from starlette.applications import Starlette
from starlette.routing import BaseRoute, Match, NoMatchFound
from starlette.types import Receive, Scope, Send

from agent_adapter import Registry
from agent_adapter.authoring import checks_types, suggestion
from agent_adapter.errors import ConfigError

from ._asgi import body_of, request_in, respond
from ._lifespan import Lifespan, Readiness
from ._service import ServiceOptions, ToolService, failure_response


@checks_types
def create_app(
    registry: Registry,
    *,
    mcp: bool = True,
    mcp_path: str = "/mcp",
    prefix: str = "",
    mcp_options: Mapping[str, Any] | None = None,
    **service_options: Unpack[ServiceOptions],
) -> Any:
    """A Starlette app for `ToolService(registry, **service_options)`; run it, or mount it.

    Args:
        registry: The tools.
        mcp: Whether to serve them over MCP too, to the same callers.
        mcp_path: Where, below `prefix`.
        prefix: Comes before every path, such as `/v1`.
        mcp_options: For `streamable_http_app`, such as `tasks` and `instructions`.
        **service_options: For `ToolService`.

    Raises:
        ConfigError: An option is unknown or invalid.

    Examples:
        >>> import agent_adapter as aa
        >>> tools = aa.Registry()
        >>> @tools.tool
        ... def add(a: int, b: int) -> int:
        ...     "Add two numbers."
        ...     return a + b
        >>> from agent_adapter.server import bearer_auth, create_app
        >>> from starlette.testclient import TestClient
        >>> app = create_app(tools, authenticate=bearer_auth({"a-token": aa.Principal("ana")}))
        >>> with TestClient(app, headers={"Authorization": "Bearer a-token"}) as client:
        ...     reply = client.post("/tools/add/call", json={"arguments": {"a": 1, "b": 2}})
        >>> reply.json()["result"]
        3
    """
    known = list(inspect.signature(ToolService).parameters)
    for name in service_options.keys() - known:
        raise ConfigError(f"create_app has no option {name!r}{suggestion(name, known)}")
    prefix, mcp_path = _checked_path("prefix", prefix), _checked_path("mcp_path", mcp_path)
    service = ToolService(registry, **service_options)
    if mcp and (sign_in := service.gate.sign_in) and sign_in.mcp_path != mcp_path:
        raise ConfigError(f"give SignIn the same mcp_path as create_app: {mcp_path!r}")
    readiness = Readiness(needs_lifespan=mcp)
    readiness.on_drain = partial(setattr, service.runs, "is_draining")
    service.is_ready = lambda: readiness.ready
    mount = None
    if mcp:
        from ._mcp import McpMount

        if not mcp_path or service.router.find(mcp_path):
            raise ConfigError("mcp_path must be a path that no other route has, such as '/mcp'")
        mount = McpMount(service, mcp_options or {})
    lifespan = Lifespan(readiness, nullcontext if mount is None else mount.running)

    async def handle(scope: Scope, receive: Receive, send: Send) -> None:
        request = request_in(scope)
        is_below = request.path.startswith(f"{prefix}/")
        request.path = request.path[len(prefix) :] if is_below else ""
        if prefix:
            request.scope = {**scope, "root_path": scope.get("root_path", "") + prefix}
        if mount is not None and request.path in (mcp_path, "/readyz"):
            try:
                mcp_app = await lifespan.started()
            except Exception as error:
                await respond(failure_response(error), receive, send)
                return
            if request.path == mcp_path:
                await mount.handle(mcp_app, request, scope, receive, send)
                return
        response = await service.handle(request, partial(body_of, service, request, receive))
        await respond(response, receive, send)

    @asynccontextmanager
    async def running(app: Starlette) -> AsyncIterator[None]:
        try:
            async with lifespan(app):
                yield
        finally:
            service.gate.failures.flush()

    app = Starlette(routes=[_Fallback(handle)], lifespan=running)
    app.state.service, app.state.readiness = service, readiness
    return app


class _Fallback(BaseRoute):
    """Takes each request that no other route has, so that routes can still be added."""

    def __init__(self, handle: Any) -> None:
        self._handle = handle

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        return Match.PARTIAL if scope["type"] == "http" else Match.NONE, {}

    def url_path_for(self, name: str, /, **path_params: Any) -> Any:
        raise NoMatchFound(name, path_params)

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._handle(scope, receive, send)


def _checked_path(name: str, path: str) -> str:
    if not isinstance(path, str) or (path and not path.startswith("/")):
        raise ConfigError(f"{name} must start with '/', got {path!r}")
    return path.rstrip("/")
