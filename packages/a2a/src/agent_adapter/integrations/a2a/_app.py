"""The HTTP app."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import urlsplit

from a2a.server.routes.jsonrpc_dispatcher import JsonRpcDispatcher
from google.protobuf.json_format import MessageToDict
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from agent_adapter import Registry, ToolContext
from agent_adapter.approval import ApprovalStore
from agent_adapter.authoring import checks_types, require_amount, require_count, require_methods
from agent_adapter.errors import ConfigError, Unavailable
from agent_adapter.exec import default_executor
from agent_adapter.integrations.base import ToolRunner
from agent_adapter.integrations.base.serving import (
    BODY_TIMEOUT_S,
    HostCheck,
    RequestRefused,
    is_loopback,
)
from agent_adapter.state import MemoryStateStore

from ._agent import ToolAgent
from ._callers import PRINCIPAL_STATE, Authenticator, Authorizer
from ._card import CARD_PATH, empty_card, with_skills
from ._gate import Gate, refusal_response
from ._handler import CallContexts, Handler
from ._shared_tasks import SharedTasks
from ._task_store import bounded_task_store

_LOOPBACK = ("localhost", "127.0.0.1", "[::1]")


@checks_types
def a2a_app(
    registry: Registry,
    *,
    url: str,
    executor: ToolRunner | None = None,
    authenticate: Authenticator | None = None,
    authorize: Authorizer | None = None,
    allow_anonymous: bool = False,
    host: str = "127.0.0.1",
    allowed_hosts: Iterable[str] | None = None,
    public_card: bool = False,
    client_approval: bool = False,
    name: str = "agent-adapter",
    description: str = "Tools served by agent-adapter.",
    version: str = "1.1.0",
    max_body_bytes: int = 1048576,
    max_data_bytes: int = 262144,
    task_store: Any = None,
    approval_store: ApprovalStore | None = None,
    body_timeout_s: float = BODY_TIMEOUT_S,
) -> Starlette:
    """A Starlette app with the agent card at `CARD_PATH`, and A2A over JSON-RPC at `/`.

    Args:
        registry: The tools; those whose `targets` leave out "a2a" are not served.
        url: Where clients reach `/`; the card names it.
        executor: By default, whichever executor is the default at the time of a call.
        authenticate: Finds a request's caller. Without it, only this machine is served.
        authorize: Says which tools a caller sees, and which calls they may make.
        allow_anonymous: Beside `authenticate`, also serve local callers with no credentials.
        host: The address that you will listen on; one beyond loopback needs `authenticate`.
        allowed_hosts: The Host headers to accept; by default, loopback and the host of `url`.
        public_card: Show the card without credentials, with what an anonymous caller may see.
        client_approval: The calling agent decides approvals, in place of the executor's port.
        name: For the card.
        description: For the card.
        version: For the card.
        max_body_bytes: The limit of a request.
        max_data_bytes: The limit of each part of a message.
        task_store: The SDK's `TaskStore`; by default, the executor's state store, or else
            `bounded_task_store()`.
        approval_store: Keeps the answers of `client_approval`; by default, the executor's state
            store does, or else memory.
        body_timeout_s: How long a request's body may take to arrive.

    Raises:
        ConfigError: It would listen beyond this machine without authentication.
    """
    card = empty_card(url, name, description, version)
    if require_methods("authenticate", authenticate, "__call__") is not None:
        card.security_schemes["bearer"].http_auth_security_scheme.scheme = "Bearer"
        card.security_requirements.add().schemes.get_or_create("bearer")
        if allowed_hosts is None:
            allowed_hosts = [*_LOOPBACK, urlsplit(url).netloc.rpartition("@")[2]]
    elif not is_loopback(host):
        raise ConfigError(
            "without authentication this app serves only its own machine; to listen on "
            f"{host!r}, pass authenticate=static_bearer(...)"
        )
    gate = Gate(
        authenticate,
        allow_anonymous,
        HostCheck(allowed_hosts),
        require_count("max_body_bytes", max_body_bytes),
        require_amount("body_timeout_s", body_timeout_s),
    )
    agent = ToolAgent(
        registry,
        executor,
        client_approval=client_approval,
        authorize=authorize,
        max_data_bytes=max_data_bytes,
        approval_store=approval_store,
    )
    require_methods("task_store", task_store, "save", "get", "list")
    state: Any = getattr(default_executor() if executor is None else executor, "state", None)
    store = task_store
    if store is None:
        # In memory, one caller's tasks must not leave the executor's records no room.
        is_local = state is None or isinstance(state, MemoryStateStore)
        store = bounded_task_store() if is_local else SharedTasks(state)
    agent.is_shared = isinstance(store, SharedTasks)
    handler = Handler(agent, store, with_skills(card, registry))
    dispatcher = JsonRpcDispatcher(handler, CallContexts())

    async def show_card(request: Request) -> Response:
        ctx = ToolContext(principal=await gate.caller(request, is_public=public_card))
        try:
            shown = MessageToDict(with_skills(card, await agent.visible(ctx)))
        except Unavailable as error:
            raise RequestRefused(str(error), status=503, kind=error.kind) from error
        return JSONResponse({"skills": [], **shown}, headers={"Cache-Control": "private, no-cache"})

    async def answer(request: Request) -> Response:
        request.scope[PRINCIPAL_STATE] = await gate.caller(request)
        return await dispatcher.handle_requests(await gate.with_body(request))

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        try:
            yield
        finally:
            await handler.aclose()
            if isinstance(store, SharedTasks):
                await store.aclose()

    return Starlette(
        routes=[Route(CARD_PATH, show_card), Route("/", answer, methods=["POST"])],
        exception_handlers={RequestRefused: refusal_response},
        lifespan=lifespan,
    )
