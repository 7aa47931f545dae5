"""Running an app with uvicorn."""

from __future__ import annotations

import asyncio
import logging
from types import FrameType
from typing import Any

from agent_adapter.authoring import checks_types
from agent_adapter.errors import ConfigError
from agent_adapter.integrations.base.serving import BODY_TIMEOUT_S, is_loopback

from ._service import ToolService

_GRACE_S = 30
_TOO_SLOW = b"HTTP/1.1 408 Request Timeout\r\nconnection: close\r\ncontent-length: 0\r\n\r\n"


@checks_types
def serve(app: Any, *, host: str = "127.0.0.1", port: int = 8000) -> None:
    """Run `app` until the process is told to stop; calls in flight then get 30 s to finish.

    Args:
        app: What `create_app` gave.
        host: The address to listen on.
        port: The port to listen on.

    Raises:
        ConfigError: An anonymous app would listen beyond this machine, or it cannot start.
    """
    import uvicorn

    state = getattr(app, "state", None)
    service = getattr(state, "service", None)
    is_ours = isinstance(service, ToolService)
    if isinstance(service, ToolService) and service.gate.is_local and not is_loopback(host):
        raise ConfigError(
            f"an anonymous app serves only this machine, so it cannot listen on {host!r}: "
            "give it authenticate=, or allow_anonymous_public=True"
        )

    class Server(uvicorn.Server):
        def handle_exit(self, sig: int, frame: FrameType | None) -> None:
            if is_ours:  # or an open event stream would use up the time to finish
                app.state.readiness.drain()
            super().handle_exit(sig, frame)

    timeout_s = app.state.service.body_timeout_s if is_ours else BODY_TIMEOUT_S
    config = uvicorn.Config(
        app,
        host=host,
        port=port,
        http=_with_head_timeout(timeout_s),
        # A program that has set logging up gets uvicorn's lines in its own format.
        log_config=None if logging.root.handlers else uvicorn.config.LOGGING_CONFIG,
        log_level="info",
        access_log=False,  # its lines hold paths and addresses; ours hold neither
        server_header=False,
        timeout_graceful_shutdown=_GRACE_S,
    )
    try:
        Server(config).run()
    except SystemExit as error:  # uvicorn has logged why
        raise ConfigError(f"cannot start on {host}:{port}; the log above has the cause") from error


def _with_head_timeout(timeout_s: float) -> Any:
    """uvicorn's protocol, which by itself waits for a request's headers without end."""
    from uvicorn.protocols.http.auto import AutoHTTPProtocol

    class Protocol(AutoHTTPProtocol):  # type: ignore[misc, valid-type]
        _head_timer: asyncio.TimerHandle | None = None

        def connection_made(self, transport: Any) -> None:
            super().connection_made(transport)
            self._watch_head()

        def data_received(self, data: bytes) -> None:
            earlier = self.cycle
            super().data_received(data)
            if self.cycle is not earlier:
                self._stop_watching()
            elif earlier is not None and earlier.response_complete and self._head_timer is None:
                self._watch_head()

        def connection_lost(self, exc: Exception | None) -> None:
            self._stop_watching()
            super().connection_lost(exc)

        def _watch_head(self) -> None:
            self._head_timer = self.loop.call_later(timeout_s, self._give_up)

        def _stop_watching(self) -> None:
            if self._head_timer is not None:
                self._head_timer.cancel()
                self._head_timer = None

        def _give_up(self) -> None:
            # An upgrade to a WebSocket has handed the connection to another protocol.
            if self.transport.get_protocol() is self and not self.transport.is_closing():
                self.transport.write(_TOO_SLOW)
                self.transport.close()

    return Protocol
