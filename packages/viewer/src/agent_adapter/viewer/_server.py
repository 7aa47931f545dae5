"""The HTTP server, which only this machine's holder of its token, or an approver, can use."""

from __future__ import annotations

import json
import logging
import secrets
from collections.abc import Mapping
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, unquote, urlsplit

from agent_adapter import AdapterError, Principal
from agent_adapter.approval import login_name
from agent_adapter.authoring import log_failure
from agent_adapter.errors import (
    ApprovalAlreadyDecided,
    ApprovalForbidden,
    ApprovalNotFound,
    ConfigError,
    Forbidden,
    Unavailable,
)
from agent_adapter.integrations.base.serving import (
    MAX_BODY_BYTES,
    HostCheck,
    RequestRefused,
    TokenTable,
    bearer_token,
)
from agent_adapter.runs import RunFolder

from ._api import Api
from ._chat import ChatHost
from ._desk import ApprovalDesk
from ._evals import EvalFolder
from ._page import page

if TYPE_CHECKING:
    from agent_adapter.server import BrowserLogin

    from ._login import Login

LOOPBACK = "127.0.0.1"
MAX_FILE_BYTES = 20 * 1024 * 1024
_log = logging.getLogger("agent_adapter.viewer")
_STATUSES = {
    Forbidden: 403,
    ApprovalForbidden: 403,
    ApprovalNotFound: 404,
    ApprovalAlreadyDecided: 409,
    Unavailable: 503,
}
_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


def check_host(host: str) -> None:
    """Refuse to listen anywhere but on 127.0.0.1."""
    if host != LOOPBACK:
        raise ConfigError(
            f"the viewer listens only on {LOOPBACK}: reach it from afar with `ssh -L`"
        )


class ViewerServer(ThreadingHTTPServer):
    """The viewer, listening but not yet serving. Its `url` has the token that requests need."""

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
        self.login: Login | None = None
        if login is not None:
            from . import _login

            self.login = _login.Login(login)
            self._closers.append(self.login.close)
        self._tokens = TokenTable({self.token: parts[0].reviewer if parts else Principal("local")})
        self.api = Api(folder, desk, chat, evals, cases_dir)
        try:
            super().__init__((LOOPBACK, port), _Handler)
        except (OSError, OverflowError) as error:
            raise ConfigError(f"cannot listen on port {port}: {error}; try --port 0") from error

    @property
    def url(self) -> str:
        """The page's address."""
        if self.login is not None:
            return f"{self.login.url}/"
        return f"http://{LOOPBACK}:{self.server_address[1]}/?token={self.token}"

    def identify(self, token: str | None, cookie: str = "") -> Principal:
        """Who sent a request, and so who decides in the inbox and in chats."""
        if self.login is not None:
            return self.login.identify(cookie)
        if (reviewer := self._tokens.get(token)) is None:
            raise RequestRefused("open the whole address that the viewer printed", status=401)
        return reviewer

    def server_close(self) -> None:
        super().server_close()
        for close in self._closers:
            close()


class _Handler(BaseHTTPRequestHandler):
    server: ViewerServer
    timeout = 30

    def do_GET(self) -> None:
        more: Mapping[str, str] = {}
        try:
            login = self.server.login
            (login.hosts if login else HostCheck()).check(
                self.headers["Host"], self.headers["Origin"]
            )
            url = urlsplit(self.path)
            query, peer = dict(parse_qsl(url.query)), self.client_address[0]
            if login and (step := login.page_for(url.path, dict(self.headers), query, peer)):
                status, kind, body, more = step.status, step.media_type, step.body, step.headers
            else:
                status, kind, body = 200, *self._answer(url.path, query)
        except AdapterError as error:
            known = (code for cls, code in _STATUSES.items() if isinstance(error, cls))
            status = next(known, error.status if isinstance(error, RequestRefused) else 400)
            kind, body = _json({"detail": str(error), "kind": _kind_of(error)})
        except Exception as error:
            log_failure(_log, "a request", error)
            status, kind, body = 503, *_json({"detail": f"it failed with {type(error).__name__}"})
        with suppress(OSError):  # the page has gone
            self.send_response(status)
            for name, value in {
                **_HEADERS,
                **more,
                "Content-Type": kind,
                "Content-Length": len(body),
            }.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

    do_POST = do_GET

    def _answer(self, address: str, query: dict[str, str]) -> tuple[str, bytes]:
        path = [unquote(part) for part in address.split("/")[1:]]
        is_page = self.command == "GET" and path == [""]
        token = query.get("token") if is_page else bearer_token(self.headers["Authorization"])
        who = self.server.identify(token, self.headers["Cookie"] or "")
        if is_page:
            signed_in = {"signed_in_as": who.id} if self.server.login else {}
            return "text/html; charset=utf-8", page(self.server.api.settings() | signed_in)
        if path[:1] != ["api"]:
            raise RequestRefused("there is no such page", status=404)
        body = self._body(MAX_FILE_BYTES if path[-1] == "files" else MAX_BODY_BYTES)
        return _json(self.server.api.answer(who, self.command, path[1:], query, body))

    def _body(self, limit: int) -> bytes:
        length = self.headers["Content-Length"] or "0"
        if not (length.isascii() and length.isdigit()) or int(length[:12]) > limit:
            raise RequestRefused(f"a request may have {limit // 2**20} MiB", status=413)
        return self.rfile.read(int(length[:12]))

    def log_message(self, format: str, *args: Any) -> None:
        """Nothing: the first request's line holds the token."""


def _kind_of(error: AdapterError) -> str:
    return ApprovalAlreadyDecided.kind if isinstance(error, ApprovalAlreadyDecided) else error.kind


def _json(value: Any) -> tuple[str, bytes]:
    return "application/json", json.dumps(value, separators=(",", ":")).encode()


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
