"""The Streamable HTTP app."""

from __future__ import annotations

import inspect
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

from mcp.server import Server
from mcp.server.transport_security import TransportSecuritySettings
from starlette.applications import Starlette

from agent_adapter import Registry
from agent_adapter.approval import ApprovalStore
from agent_adapter.authoring import checks_types, require_amount, require_count, suggestion
from agent_adapter.errors import ConfigError
from agent_adapter.integrations.base import ToolRunner
from agent_adapter.integrations.base.serving import (
    BODY_TIMEOUT_S,
    MAX_BODY_BYTES,
    HostCheck,
    RequestRefused,
    is_loopback,
)

from ._callers import AUTHENTICATED, PrincipalHook, Request
from ._endpoint import Endpoint
from ._relay.audience import Relay
from ._server import ToolServer, mcp_server
from ._sessions import Sessions
from ._task_options import TaskOptions

_SDK_OPTIONS = inspect.signature(Server.streamable_http_app).parameters.keys() - {
    "self",
    "streamable_http_path",
    "stateless_http",
}


@checks_types
def streamable_http_app(
    registry: Registry,
    *,
    executor: ToolRunner | None = None,
    path: str = "/mcp",
    stateless: bool = True,
    json_response: bool = True,
    name: str = "agent-adapter",
    version: str = "1.1.0",
    instructions: str | None = None,
    client_approval: bool = False,
    request_state_keys: Sequence[bytes | str] | None = None,
    principal: PrincipalHook | None = AUTHENTICATED,
    allow_anonymous: bool = False,
    approval_store: ApprovalStore | None = None,
    tasks: TaskOptions | bool = False,
    run_id: Callable[[Request], str] | None = None,
    approval_wait_s: float | Callable[[], float] = 0.0,
    may_rejoin: Callable[[str], bool] | None = None,
    relay: Relay | None = None,
    is_stopping: Callable[[], bool] = lambda: False,
    allowed_hosts: Iterable[str] | None = None,
    allowed_origins: Iterable[str] = (),
    max_body_bytes: int = MAX_BODY_BYTES,
    body_timeout_s: float = BODY_TIMEOUT_S,
    **http_options: Any,
) -> Starlette:
    """Make a Starlette app that serves a registry over MCP.

    Callers are identified by `auth=` with `token_verifier=`, or by a `principal` hook. With
    neither, the app serves only its own machine.

    An app that mounts this one must run its `router.lifespan_context`.

    Args:
        registry: The tools.
        executor: Runs the calls; by default, the default executor.
        path: Where it is served.
        stateless: Whether each request stands alone, with no session.
        json_response: Whether answers are JSON, and not streams of events.
        name: The server's name, for clients.
        version: Its version.
        instructions: Advice for the client's model.
        client_approval: Whether the client decides approvals, in place of the executor's port.
        request_state_keys: Secrets that seal the questions of `client_approval`, the newest first.
        principal: Finds a request's caller.
        allow_anonymous: Also lets in local callers whom that hook does not know.
        approval_store: Where calls wait for that client's answer.
        tasks: Whether and when a slow or parked call becomes a task.
        run_id: Gives the run that a request's call belongs to.
        approval_wait_s: How many seconds a parked call is held open for its decision.
        may_rejoin: With `run_id`: whether a call may take up an identical call's request in
            another run.
        relay: Passes on prompts, resources and the rest of MCP from other servers.
        is_stopping: Says whether the process is shutting down.
        allowed_hosts: The names that this server has; by default, any name for loopback.
        allowed_origins: Pages elsewhere that may call it.
        max_body_bytes: The largest request.
        body_timeout_s: How many seconds a request's body may take to arrive.
        **http_options: For the SDK's `Server.streamable_http_app`.

    Raises:
        ConfigError: It would listen beyond this machine without authentication.
    """
    _check(path, http_options)
    has_hook = principal not in (None, AUTHENTICATED)
    is_local = not has_hook and http_options.get("token_verifier") is None
    if is_local and not is_loopback(http_options.get("host", "127.0.0.1")):
        raise ConfigError(
            "without authentication this app serves only its own machine; to listen on "
            f"{http_options['host']!r}, pass auth= with token_verifier=, or principal="
        )
    server = mcp_server(
        registry,
        executor=executor,
        name=name,
        version=version,
        instructions=instructions,
        client_approval=client_approval,
        request_state_keys=request_state_keys,
        principal=principal,
        allow_anonymous=is_local or allow_anonymous,
        approval_store=approval_store,
        tasks=tasks,
        run_id=run_id,
        approval_wait_s=approval_wait_s,
        may_rejoin=may_rejoin,
        relay=relay,
        is_stopping=is_stopping,
    )
    assert isinstance(server, ToolServer)
    # Only in a session can a client from before 2026-07-28 cancel a held call, or be asked.
    is_portable = stateless and bool(relay or approval_wait_s)
    server.has_sessions = is_portable or not stateless
    service = server.service
    check_host = None
    if http_options.get("transport_security") is None:
        check_host = _host_check(allowed_hosts, allowed_origins, is_local or allow_anonymous)
        unchecked = TransportSecuritySettings(enable_dns_rebinding_protection=False)
        http_options["transport_security"] = unchecked
    limit = http_options.setdefault("max_request_body_size", max_body_bytes)
    require_count("max_body_bytes", limit)
    http_options |= {"streamable_http_path": path, "stateless_http": stateless}
    managers, security = [], http_options["transport_security"]
    if json_response and stateless:
        server.streamable_http_app(json_response=False, **http_options)
        managers.append(server.session_manager)
    app = server.streamable_http_app(json_response=json_response, **http_options)
    endpoint = server.session_manager.asgi_app = Endpoint(  # type: ignore[assignment]
        server.session_manager.asgi_app,
        managers[0].asgi_app if managers else None,
        json_response,
        is_local,
        check_host,
        limit,
        require_amount("body_timeout_s", body_timeout_s),
        Sessions(server, service.callers, service.mailbox, security) if is_portable else None,
        is_stopping,
    )

    @asynccontextmanager
    async def lifespan(_: object) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            for manager in (*managers, server.session_manager):
                await stack.enter_async_context(manager.run())
            stack.callback(setattr, endpoint, "is_running", False)
            endpoint.is_running = True
            yield

    app.router.lifespan_context = lifespan
    return app


def _check(path: str, options: dict[str, Any]) -> None:
    if not isinstance(path, str) or not path.startswith("/"):
        raise ConfigError(f"path must start with '/', as '/mcp' does; got {path!r}")
    for option in options.keys() - _SDK_OPTIONS:
        known = [*_SDK_OPTIONS, *inspect.signature(streamable_http_app).parameters]
        raise ConfigError(f"there is no option {option!r}{suggestion(option, known)}")
    # Given only one, the SDK would serve everyone, or nobody.
    if (options.get("auth") is None) != (options.get("token_verifier") is None):
        raise ConfigError("auth=AuthSettings(...) and token_verifier= go together; pass both")


def _host_check(
    hosts: Iterable[str] | None, origins: Iterable[str], has_anonymous: bool
) -> Callable[[str | None, str | None], None]:
    origins = origins if isinstance(origins, str) else list(origins)
    strict = HostCheck(hosts, origins)
    if hosts is not None or has_anonymous:
        return strict.check

    def any_host(host: str | None, origin: str | None) -> None:
        # A rebound name brings no credentials, but another site's page could bring a cookie.
        if origin is not None:
            try:
                own = HostCheck([host or ""], origins)
            except ConfigError:
                raise RequestRefused("the Host header is malformed") from None
            own.check(host, origin)

    return any_host
