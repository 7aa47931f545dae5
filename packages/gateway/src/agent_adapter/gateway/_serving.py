"""A gateway on HTTP, or on standard input and output."""

from __future__ import annotations

import asyncio
import signal
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any

from starlette.responses import Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from agent_adapter import Principal
from agent_adapter.integrations.mcp import mcp_server, serve_stdio
from agent_adapter.server import create_app, serve

from ._gateway import Gateway
from ._logins import authenticator

_STOPS = [getattr(signal, n) for n in ("SIGINT", "SIGTERM")]


class _SlackClicks:
    """Slack's signature is the login here. The notifier is the one that the file names now."""

    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        slack = self._gateway.parts["notifiers"].get("slack")
        app = slack.app(self._gateway.executor) if slack else Response(status_code=404)
        await app(scope, receive, send)


def on_http(gateway: Gateway, host: str, port: int, tokens: Mapping[str, Principal]) -> None:
    authenticate = authenticator(gateway.settings, tokens)
    app = create_app(
        gateway.registry,
        executor=gateway.executor,
        mcp_options=gateway.mcp_options,
        authenticate=authenticate,
        allow_anonymous=authenticate is None,
        upstream_logins=gateway.upstream_logins,
        default_run_id=lambda: gateway.run_id,
        named_runs=lambda: gateway.settings.named_runs,
        title="agent-adapter gateway",
    )
    gateway.keep_current(app.state.service.executor)
    app.router.routes.insert(0, Route("/slack", _SlackClicks(gateway), methods=["POST"]))
    own = app.router.lifespan_context

    # Not around `serve`: uvicorn raises the signal again once it has stopped.
    @asynccontextmanager
    async def lifespan(app: Any) -> AsyncIterator[Any]:
        async with gateway.running(), own(app) as state:
            yield state

    app.router.lifespan_context = lifespan
    _reload_on_hangup(gateway)
    serve(app, host=host, port=port)


def _reload_on_hangup(gateway: Gateway) -> None:
    if hasattr(signal, "SIGHUP"):
        signal.signal(signal.SIGHUP, lambda *_: gateway.reload_soon())


async def on_stdio(gateway: Gateway) -> None:
    loop = asyncio.get_running_loop()
    stopped: asyncio.Future[int] = loop.create_future()

    def stop(number: int) -> None:
        if not stopped.done():
            stopped.set_result(number)

    with suppress(NotImplementedError):  # on Windows, where children end with their job
        for number in _STOPS:
            loop.add_signal_handler(number, stop, number)
    _reload_on_hangup(gateway)
    server = mcp_server(gateway.registry, executor=gateway.executor, **gateway.mcp_options)
    async with gateway.running():
        session = asyncio.create_task(serve_stdio(server))
        either: list[asyncio.Future[Any]] = [session, stopped]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        session.cancel()
    if stopped.done():  # the read of stdin cannot be cancelled, and would hold up a plain exit
        signal.signal(stopped.result(), signal.SIG_DFL)
        signal.raise_signal(stopped.result())
    await session
