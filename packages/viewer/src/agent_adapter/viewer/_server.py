"""The viewer's server, on this machine's loopback address."""

from __future__ import annotations

import secrets
import socket
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Self

import uvicorn

from agent_adapter import Principal, run_sync
from agent_adapter.authoring import checks_types
from agent_adapter.errors import ConfigError
from agent_adapter.integrations.base.serving import TokenTable
from agent_adapter.review import login_name
from agent_adapter.runs import RunFolder

from ._api import Api
from ._app import viewer_app
from ._chat import ChatHost
from ._desk import ApprovalDesk
from ._evals import EvalFolder

if TYPE_CHECKING:
    from agent_adapter.server import BrowserLogin

    from ._login import Login

LOOPBACK = "127.0.0.1"
_GRACE_S = 2
_WAKE_S = 0.5  # on Windows, Ctrl-C does not interrupt a wait


def check_host(host: str) -> None:
    """Refuse to listen anywhere but on 127.0.0.1.

    Args:
        host: The address that the user asked for.

    Raises:
        ConfigError: It is another.
    """
    if host != LOOPBACK:
        raise ConfigError(
            f"the viewer listens only on {LOOPBACK}: reach it from afar with `ssh -L`"
        )


class ViewerServer:
    """The viewer, listening but not yet serving. Its `url` has the token that requests need.

    Args:
        folder: The runs to show.
        desk: The inbox, if there is one.
        port: 0 picks a free one.
        chat: For the chat page.
        evals: The saved eval reports.
        cases_dir: Where `cases.jsonl` gets the runs that are saved as eval cases.
        login: Approvers sign in with it and decide as themselves, and the token is of no use.

    Raises:
        ConfigError: The port is taken.
    """

    def __init__(
        self,
        folder: RunFolder,
        desk: ApprovalDesk | None,
        port: int,
        chat: ChatHost | None = None,
        evals: EvalFolder | None = None,
        cases_dir: Path | None = None,
        login: BrowserLogin | None = None,
    ) -> None:
        self.token = secrets.token_urlsafe(24)
        parts = [part for part in (desk, chat) if part]
        self._closers = [part.close for part in parts]
        self._login: Login | None = None
        if login is not None:
            from . import _login

            self._login = _login.Login(login)
            self._closers.append(login.failures.flush)
        tokens = TokenTable({self.token: parts[0].reviewer if parts else Principal("local")})
        app = viewer_app(Api(folder, desk, chat, evals, cases_dir), tokens, self._login)
        config = uvicorn.Config(
            app,
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,  # the first request's line holds the token
            proxy_headers=False,
            timeout_graceful_shutdown=_GRACE_S,
        )
        config.load()
        config.loaded_app = app  # without the wrapper that logs addresses at the lowest log level
        self._server, self._serving = uvicorn.Server(config), threading.Lock()
        try:
            self._socket = socket.create_server((LOOPBACK, port))
        except (OSError, OverflowError) as error:
            raise ConfigError(f"cannot listen on port {port}: {error}; try --port 0") from error
        self.server_address: tuple[str, int] = self._socket.getsockname()

    @property
    def url(self) -> str:
        """The page's address."""
        if self._login is not None:
            return f"{self._login.url}/"
        return f"http://{LOOPBACK}:{self.server_address[1]}/?token={self.token}"

    def serve_forever(self) -> None:
        """Answer requests until `shutdown` or Ctrl-C."""
        ended = threading.Event()

        def serve() -> None:
            try:
                run_sync(self._server.serve([self._socket]))
            finally:
                ended.set()

        with self._serving:
            if self._server.should_exit:
                return
            # On its own thread, so that Ctrl-C also works where a loop runs, as in a notebook.
            threading.Thread(target=serve, name="agent_adapter-viewer", daemon=True).start()
            try:
                while not ended.wait(_WAKE_S):
                    pass
            finally:
                self._server.should_exit = True
                ended.wait()

    def shutdown(self) -> None:
        """From another thread: end `serve_forever`, and wait until it has ended."""
        self._server.should_exit = True
        with self._serving:
            pass

    def server_close(self) -> None:
        """Free the port, and close the inbox and the chat. Leaving a `with` block does it too."""
        self._socket.close()
        for close in self._closers:
            close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.server_close()


@checks_types
def make_server(
    target: str | Path,
    *,
    host: str = LOOPBACK,
    port: int = 8780,
    approvals: str | Path | ApprovalDesk | None = None,
    reviewer: str | Principal = "",
    chat: ChatHost | None = None,
    evals: str | Path = ".agent_adapter/evals",
    cases_dir: str | Path = ".agent_adapter/chats",
    login: BrowserLogin | None = None,
) -> ViewerServer:
    """A viewer of the runs in `target`; call its `serve_forever`.

    Args:
        target: A folder of runs, or a run file.
        host: Only 127.0.0.1.
        port: 0 picks a free one.
        approvals: An approval store's file or URL, for the inbox.
        reviewer: A name or a `Principal` for decisions; by default, the chat's or the login name.
        chat: For the chat page.
        evals: The folder of saved eval reports.
        cases_dir: Where `cases.jsonl` gets the runs that are saved as eval cases.
        login: Approvers sign in with it and decide as themselves, and the token is of no use.
    """
    check_host(host)
    if approvals is not None and not isinstance(approvals, ApprovalDesk):
        approvals = ApprovalDesk(approvals, reviewer or (chat.reviewer if chat else login_name()))
    return ViewerServer(
        RunFolder(target), approvals, port, chat, EvalFolder(evals), Path(cases_dir), login
    )
