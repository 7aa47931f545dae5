"""An MCP server for a registry, for any transport."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import Any

from mcp.server import NotificationOptions, Server
from mcp.server.models import InitializationOptions
from mcp.server.request_state import RequestStateBoundary, RequestStateSecurity
from mcp.server.stdio import stdio_server
from mcp.server.subscriptions import ListenHandler
from mcp.types import CallToolRequestParams, NotificationParams

from agent_adapter import Executor, Registry
from agent_adapter.approval import ApprovalStore
from agent_adapter.authoring import checks_types, require_amount, require_methods, require_type
from agent_adapter.errors import ConfigError
from agent_adapter.integrations.base import ToolRunner, WaitingRoom

from ._callers import AUTHENTICATED, Callers, PrincipalHook, Request
from ._changes import RegistryChanges
from ._relay.audience import Relay
from ._relay.handlers import Handlers
from ._service import ANSWER_WITHIN_S, Service
from ._task_options import TaskOptions
from ._tasks import Tasks


class ToolServer(Server[Any]):
    has_sessions = True
    service: Service

    def create_initialization_options(
        self, notification_options: NotificationOptions | None = None, *args: Any, **options: Any
    ) -> InitializationOptions:
        notifications = notification_options or NotificationOptions(*[self.has_sessions] * 3)
        return super().create_initialization_options(notifications, *args, **options)


@checks_types
def mcp_server(
    registry: Registry,
    *,
    executor: ToolRunner | None = None,
    name: str = "agent-adapter",
    version: str = "1.1.0",
    instructions: str | None = None,
    client_approval: bool = False,
    request_state_keys: Sequence[bytes | str] | None = None,
    principal: PrincipalHook | None = None,
    allow_anonymous: bool | None = None,
    approval_store: ApprovalStore | None = None,
    tasks: TaskOptions | bool = False,
    run_id: Callable[[Request], str] | None = None,
    approval_wait_s: float | Callable[[], float] = 0.0,
    may_rejoin: Callable[[str], bool] | None = None,
    relay: Relay | None = None,
    is_stopping: Callable[[], bool] = lambda: False,
) -> Server[Any]:
    """The SDK's low-level `Server` for the tools of `registry`, as they are at each request.

    Args:
        registry: The tools; those whose `targets` leave out "mcp" are not served.
        executor: By default, whichever executor is the default at the time of a call.
        name: The server's name, for clients.
        version: Its version.
        instructions: Advice for the client's model.
        client_approval: The client's user decides approvals, in place of the executor's port.
        request_state_keys: Secrets of 32 bytes or more that seal the questions of
            `client_approval`, the newest first. Workers must share them.
        principal: Says who sent a request; by default, the verified bearer token does.
        allow_anonymous: Whether to serve a local caller who has no identity; by default, only if
            there is no `principal` hook.
        approval_store: Keeps the answers of `client_approval`; by default, the executor's state
            store does, or else memory.
        tasks: Turns slow and parked calls into tasks, for clients that accept them.
        run_id: Gives the run of a request, in place of the one that the client names.
        approval_wait_s: How long a parked call is held open for its decision. A function is asked
            throughout the wait, so it can end the waits of a server that is stopping.
        may_rejoin: With `run_id`: whether a call may take up the request of the same caller's
            identical call in this other run. By default it may not.
        relay: Passes on all that the `Upstream`s with the same relay offer.
        is_stopping: Once it is true, held calls are answered, and over HTTP streams of changes end.

    Raises:
        ConfigError: A setting is invalid, or needs `client_approval`.
    """
    require_type("registry", registry, Registry)
    require_methods("executor", executor, "run_spec")
    require_type("client_approval", client_approval, bool)
    if client_approval and not isinstance(executor, Executor | None):
        raise ConfigError("client_approval needs an Executor, since it replaces the approval port")
    if not client_approval and (approval_store is not None or request_state_keys is not None):
        raise ConfigError(
            "approval_store and request_state_keys are for client_approval=True; to park calls "
            "for a reviewer, give the executor approval=DeferredApproval(store)"
        )
    callers = Callers(
        AUTHENTICATED if principal is None else principal,
        principal is None if allow_anonymous is None else allow_anonymous,
    )
    options = TaskOptions() if tasks is True else tasks
    port = WaitingRoom(approval_store, ANSWER_WITHIN_S) if client_approval else None
    wait_s = approval_wait_s if callable(approval_wait_s) else _constant_wait(approval_wait_s)
    service = Service(
        registry,
        executor,
        callers,
        port,
        run_id,
        wait_s,
        may_rejoin,
        is_stopping,
        relay.audience if relay else None,
    )
    if options:
        require_type("tasks", options, TaskOptions)
        service.tasks = Tasks(options, callers, service.state, service.remake)
    changes = RegistryChanges(registry)
    server = ToolServer(
        name,
        version=version,
        instructions=instructions,
        get_tool_input_schema=service.input_schema,
        on_list_tools=service.list_tools,
        on_subscriptions_listen=ListenHandler(changes),
    )
    server.add_request_handler("tools/call", CallToolRequestParams, service.call_tool)
    server.add_notification_handler(
        "notifications/initialized", NotificationParams, changes.tell_session
    )
    server.service = service
    if relay is not None:
        Handlers(service, relay.audience, changes).add_to(server)
    if principal not in (None, AUTHENTICATED):
        server.middleware.append(callers.guard)
    if client_approval:
        server.middleware.append(_seal(request_state_keys, name))
    if service.tasks is not None:
        service.tasks.add_to(server)
    return server


def _constant_wait(seconds: float) -> Callable[[], float]:
    checked = require_amount("approval_wait_s", seconds, allow_zero=True)
    return lambda: checked


def _seal(keys: Sequence[bytes | str] | None, audience: str) -> RequestStateBoundary:
    if isinstance(keys, str | bytes):
        raise ConfigError("request_state_keys must be a list of keys, such as [key]")
    try:
        keys = [os.urandom(32)] if keys is None else keys
        security = RequestStateSecurity(keys=keys, ttl=ANSWER_WITHIN_S)
    except (TypeError, ValueError) as error:
        raise ConfigError(f"request_state_keys is invalid: {error}") from None
    return RequestStateBoundary(security, default_audience=audience)


@checks_types
async def serve_stdio(server: Server[Any]) -> None:
    """Serve one client on standard input and output, until it leaves.

    Args:
        server: What `mcp_server` gave.
    """
    async with stdio_server() as (reads, writes):
        await server.run(reads, writes, server.create_initialization_options())
