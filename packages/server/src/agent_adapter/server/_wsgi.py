"""The app under a WSGI server, or inside Flask or Django."""

from __future__ import annotations

import asyncio
import atexit
import threading
from collections.abc import Callable, Iterable
from contextlib import AsyncExitStack
from typing import Any

from agent_adapter import Registry
from agent_adapter.authoring import reset_after_fork, takes_arguments_of
from agent_adapter.errors import MissingDependency
from agent_adapter.runtime import LoopRunner

from ._app import create_app


@takes_arguments_of(create_app)
def create_wsgi_app(registry: Registry, **options: Any) -> WsgiApp:
    """`create_app(registry, **options)` as a WSGI app, with its lifespan running."""
    try:
        from a2wsgi import ASGIMiddleware
    except ModuleNotFoundError as error:
        missing = MissingDependency(
            'create_wsgi_app needs a2wsgi: run `pip install ".[server-wsgi]"` in a checkout of '
            "Agent Adapter"
        )
        missing.extra = "server-wsgi"
        raise missing from error
    return WsgiApp(create_app(registry, **options), ASGIMiddleware)


class WsgiApp:
    """Its loop starts with the first request, so that a server may fork after importing it."""

    def __init__(self, app: Any, middleware: Callable[..., Any]) -> None:
        self.app = app
        self._middleware = middleware
        self._runner = LoopRunner(name="agent_adapter-wsgi")
        reset_after_fork(self)

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._stack = AsyncExitStack()
        self._wsgi: Callable[..., Iterable[bytes]] | None = None

    def __call__(
        self, environ: dict[str, Any], start_response: Callable[..., Any]
    ) -> Iterable[bytes]:
        with self._lock:
            if self._wsgi is None:
                self._wsgi = self._middleware(self.app, loop=self._runner.run(self._start()))
                atexit.register(self.close)
            wsgi = self._wsgi
        # a2wsgi passes the client's address on only with a port, which WSGI does not promise.
        return wsgi(environ | {"REMOTE_PORT": environ.get("REMOTE_PORT") or "0"}, start_response)

    def close(self) -> None:
        """End the lifespan and the loop. It also happens at exit."""
        with self._lock:
            if self._wsgi is not None:
                self._wsgi = None
                atexit.unregister(self.close)
                self._runner.run(self._stack.aclose())
                self._runner.stop()

    async def _start(self) -> asyncio.AbstractEventLoop:
        await self._stack.enter_async_context(self.app.router.lifespan_context(self.app))
        return asyncio.get_running_loop()
