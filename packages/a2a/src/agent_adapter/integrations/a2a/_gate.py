"""What an HTTP request passes before the SDK reads it."""

from __future__ import annotations

import logging
from dataclasses import dataclass

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import Message

from agent_adapter import Principal
from agent_adapter.authoring import log_failure
from agent_adapter.errors import Forbidden, Unauthorized
from agent_adapter.integrations.base.serving import (
    HostCheck,
    RequestRefused,
    decode_json,
    read_body,
    require_local_client,
)
from agent_adapter.runtime import call_off_loop

from ._callers import Authenticator, as_principal

# Protobuf cannot copy a task that is much deeper. Deeper arguments fit in a part of JSON text.
_MAX_DEPTH = 32
_log = logging.getLogger("agent_adapter.a2a")


@dataclass(frozen=True)
class Gate:
    authenticate: Authenticator | None
    allow_anonymous: bool
    hosts: HostCheck
    max_body_bytes: int
    body_timeout_s: float

    async def caller(self, request: Request, *, is_public: bool = False) -> Principal | None:
        self.hosts.check(request.headers.get("host"), request.headers.get("origin"))
        if (principal := await self._authenticated(request)) is not None:
            return principal
        if self.authenticate is not None:
            if is_public:
                return None
            # Wrong credentials are a mistake to report, even where none are needed.
            if not self.allow_anonymous or "authorization" in request.headers:
                missing = "this agent needs credentials, and the request has no valid ones"
                raise RequestRefused(missing, status=401, kind=Unauthorized.kind)
        require_local_client(request.client.host if request.client else None)
        return None

    async def _authenticated(self, request: Request) -> Principal | None:
        if self.authenticate is None:
            return None
        try:
            return as_principal(await call_off_loop(self.authenticate, request))
        except Unauthorized as error:
            raise RequestRefused(str(error), status=401, kind=error.kind) from None
        except Forbidden as error:
            raise RequestRefused(str(error), status=403, kind=error.kind) from None
        except Exception as error:
            log_failure(_log, "authenticate", error)
            failed = "the caller could not be identified; try again"
            raise RequestRefused(failed, status=503, kind="auth-error") from None

    async def with_body(self, request: Request) -> Request:
        """The request again, once its body has proved to be JSON within the limits."""
        media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        if media_type not in ("application/json", "application/a2a+json"):
            wrong = "the Content-Type must be application/json"
            raise RequestRefused(wrong, status=415, kind="unsupported-media-type")
        body = await read_body(
            request.receive,
            content_length=request.headers.get("content-length"),
            max_bytes=self.max_body_bytes,
            timeout_s=self.body_timeout_s,
        )
        decode_json(body, max_depth=_MAX_DEPTH)
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await request.receive()

        return Request(request.scope, replay)


async def refusal_response(_: Request, refusal: Exception) -> Response:
    assert isinstance(refusal, RequestRefused)
    code = -32700 if refusal.status == 400 else -32600
    error = {"code": code, "message": str(refusal), "data": {"kind": refusal.kind}}
    headers = {"WWW-Authenticate": "Bearer"} if refusal.status == 401 else None
    return JSONResponse({"jsonrpc": "2.0", "id": None, "error": error}, refusal.status, headers)
