"""The HTTP side: one POST, answered with server-sent events."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable
from http import HTTPStatus
from typing import Any, cast

from ag_ui.core import BaseEvent
from ag_ui.encoder import EventEncoder
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from agent_adapter import Principal
from agent_adapter.authoring import checks_types, log_failure, require_count, require_type
from agent_adapter.errors import AuthError, ConfigError, Forbidden
from agent_adapter.integrations.base.serving import (
    MAX_BODY_BYTES,
    HostCheck,
    RequestRefused,
    read_body,
    require_local_client,
)
from agent_adapter.runtime import call_off_loop

from ._bridge import Agent, AGUIBridge
from ._input import parse_input
from ._run import id_of

Authenticate = Callable[[Any], Awaitable[str | Principal | None]]
KEEP_ALIVE_S = 15.0
_log = logging.getLogger("agent_adapter.integrations.ag_ui")


async def anonymous(request: Any) -> str:
    """An `Authenticate` for development: everyone on this machine is the same caller.

    Args:
        request: Starlette's request.
    """
    require_local_client(request.client and request.client.host)
    return "anonymous"


@checks_types
def agui_endpoint(
    bridge: AGUIBridge,
    agent: Agent,
    *,
    authenticate: Authenticate,
    max_body_bytes: int = MAX_BODY_BYTES,
    allowed_hosts: Iterable[str] | None = None,
    allowed_origins: Iterable[str] = (),
) -> Callable[[Any], Awaitable[Any]]:
    """An endpoint for a POST route of Starlette or FastAPI.

    Args:
        bridge: Runs `agent`.
        agent: An async function of an `AGUIRun`.
        authenticate: Gives the caller of a `Request`, as an id or a `Principal`; None is a 401.
        max_body_bytes: The largest request.
        allowed_hosts: The names that this server has. With them, or with `anonymous`, which allows
            loopback's, the Host and Origin headers are checked.
        allowed_origins: Pages elsewhere that pass that check.

    Raises:
        ConfigError: A setting is invalid.
    """
    require_type("bridge", bridge, AGUIBridge)
    require_count("max_body_bytes", max_body_bytes)
    if not callable(agent):
        raise ConfigError(f"agent must be an async function of a run, got {type(agent).__name__}")
    if not callable(authenticate):
        raise ConfigError("authenticate must be a function of the request, or `anonymous`")
    hosts = HostCheck(allowed_hosts, allowed_origins)
    checks_hosts = allowed_hosts is not None or authenticate is anonymous
    if allowed_origins and not checks_hosts:
        raise ConfigError("allowed_origins is checked with the Host header: pass allowed_hosts too")

    async def endpoint(request: Request) -> Response:
        headers = request.headers
        try:
            if checks_hosts:
                hosts.check(headers.get("host"), headers.get("origin"))
            principal = await _caller(authenticate, request)
            # Another site's form can post with the user's cookies, but never as JSON.
            if headers.get("content-type", "").split(";")[0].strip().lower() != "application/json":
                wanted = "send a POST with Content-Type: application/json"
                raise RequestRefused(wanted, status=415, kind="unsupported-media-type")
            length = headers.get("content-length")
            body = await read_body(request.receive, content_length=length, max_bytes=max_body_bytes)
            run_input = parse_input(body, max_bytes=max_body_bytes)
        except RequestRefused as refusal:
            return _problem(refusal)
        return _EventStream(bridge.stream(agent, run_input, principal=principal))

    return endpoint


async def _caller(authenticate: Authenticate, request: Request) -> str | Principal:
    try:
        principal: object = await call_off_loop(cast(Any, authenticate), request)
    except RequestRefused:
        raise
    except AuthError as error:
        status = 403 if isinstance(error, Forbidden) else 401
        raise RequestRefused(str(error), status=status, kind=error.kind) from None
    except HTTPException:
        raise
    except Exception as error:
        log_failure(_log, "authenticate", error)
        broken = "the caller cannot be checked now"
        raise RequestRefused(broken, status=503, kind="auth-error") from None
    if not isinstance(principal, str | Principal) or not id_of(principal):
        raise RequestRefused("sign in, and send the credentials", status=401, kind="unauthorized")
    return principal


def _problem(refusal: RequestRefused) -> Response:
    status = refusal.status
    problem = {"title": HTTPStatus(status).phrase, "status": status, "detail": str(refusal)}
    return JSONResponse(
        {**problem, "kind": refusal.kind},
        status,
        {"WWW-Authenticate": "Bearer"} if status == 401 else None,
        "application/problem+json",
    )


class _EventStream(StreamingResponse):
    def __init__(self, events: AsyncGenerator[BaseEvent, None]) -> None:
        self._frames = _frames(events)
        headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
        super().__init__(self._frames, media_type="text/event-stream", headers=headers)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            # When a client leaves, Starlette drops the iterator without closing it.
            await self._frames.aclose()


async def _frames(events: AsyncGenerator[BaseEvent, None]) -> AsyncGenerator[str, None]:
    encoder = EventEncoder()
    coming = asyncio.ensure_future(anext(events, None))
    try:
        while True:
            # Proxies drop a connection that is silent while a slow tool runs.
            while not (await asyncio.wait([coming], timeout=KEEP_ALIVE_S))[0]:
                yield ": keep-alive\n\n"
            if (event := coming.result()) is None:
                return
            yield encoder.encode(event)
            coming = asyncio.ensure_future(anext(events, None))
    finally:
        if not coming.cancel():
            await events.aclose()
