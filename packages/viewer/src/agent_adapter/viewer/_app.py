"""The viewer as a Starlette app, which only the holder of its token, or an approver, can use."""

from __future__ import annotations

import json
import logging
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from agent_adapter import AdapterError, Principal
from agent_adapter.authoring import log_failure
from agent_adapter.errors import (
    ApprovalAlreadyDecided,
    ApprovalForbidden,
    ApprovalNotFound,
    Forbidden,
    Unavailable,
)
from agent_adapter.integrations.base.serving import (
    BODY_TIMEOUT_S,
    MAX_BODY_BYTES,
    HostCheck,
    RequestRefused,
    TokenTable,
    bearer_token,
    read_body,
)

from ._api import Api
from ._page import page

if TYPE_CHECKING:
    from ._login import Login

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


def viewer_app(api: Api, tokens: TokenTable[Principal], login: Login | None) -> Starlette:
    hosts = login.hosts if login else HostCheck()

    async def identify(request: Request, token: str | None) -> Principal:
        """Who sent a request, and so who decides in the inbox and in chats."""
        if login is not None:
            return await login.identify(request)
        if (reviewer := tokens.get(token)) is None:
            raise RequestRefused("open the whole address that the viewer printed", status=401)
        return reviewer

    async def answer(request: Request) -> Response:
        headers, query = request.headers, dict(request.query_params)
        hosts.check(headers.get("host"), headers.get("origin"))
        if login and (step := await login.page_for(request)):
            return Response(step.body, step.status, step.headers, step.media_type)
        # The raw path, since an id may hold an escaped slash.
        path = [unquote(part) for part in request.scope["raw_path"].split(b"/")[1:]]
        if request.method == "GET" and path == [""]:
            who = await identify(request, query.get("token"))
            return HTMLResponse(page(api.settings() | ({"signed_in_as": who.id} if login else {})))
        who = await identify(request, bearer_token(headers.get("authorization")))
        if path[:1] != ["api"]:
            raise RequestRefused("there is no such page", status=404)
        body = await read_body(
            request.receive,
            content_length=headers.get("content-length"),
            max_bytes=MAX_FILE_BYTES if path[-1] == "files" else MAX_BODY_BYTES,
            timeout_s=BODY_TIMEOUT_S,
        )
        return await run_in_threadpool(
            lambda: _json(api.answer(who, request.method, path[1:], query, body))
        )

    async def endpoint(request: Request) -> Response:
        try:
            response = await answer(request)
        except AdapterError as error:
            response = _refusal(error)
        except Exception as error:
            log_failure(_log, "a request", error)
            response = _json({"detail": f"it failed with {type(error).__name__}"}, 503)
        response.headers.update(_HEADERS)
        return response

    return Starlette(routes=[Route("/{path:path}", endpoint, methods=["GET", "POST"])])


def _refusal(error: AdapterError) -> Response:
    known = (code for cls, code in _STATUSES.items() if isinstance(error, cls))
    status = next(known, error.status if isinstance(error, RequestRefused) else 400)
    kind = ApprovalAlreadyDecided.kind if isinstance(error, ApprovalAlreadyDecided) else error.kind
    return _json({"detail": str(error), "kind": kind}, status)


def _json(value: Any, status: int = 200) -> Response:
    # Not JSONResponse, which cannot write a lone surrogate from a recorded run.
    return Response(json.dumps(value, separators=(",", ":")), status, None, "application/json")
