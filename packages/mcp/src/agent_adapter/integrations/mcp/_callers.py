"""Who sent a request."""

from __future__ import annotations

import inspect
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from mcp import MCPError
from mcp.server import ServerRequestContext
from mcp.server.context import CallNext, HandlerResult
from mcp.types import INTERNAL_ERROR, INVALID_REQUEST

from agent_adapter import Principal
from agent_adapter.authoring import log_failure
from agent_adapter.errors import AuthError, ConfigError, Unavailable
from agent_adapter.integrations.base.serving import RequestRefused, require_local_client

Request = ServerRequestContext[Any, Any]
PrincipalHook = Callable[[Request], Principal | str | Awaitable[Principal | str | None] | None]
"""The caller of a request, or their id; None if unknown. Over HTTP, `.request` is Starlette's."""

_ASK_FOR_THEMSELVES = {"tools/list", "tools/call", "tasks/get", "tasks/update", "tasks/cancel"}
_require_local = lru_cache(maxsize=16)(require_local_client)
_log = logging.getLogger("agent_adapter.mcp")


def authenticated(request: Request) -> Principal | None:
    """The subject of the bearer token that the SDK has verified, or else its client."""
    user = getattr(request.request, "scope", {}).get("user")
    if (token := getattr(user, "access_token", None)) is None:
        return None
    claims = token.claims or {}
    name = token.subject or token.client_id
    # A subject is unique only within its issuer.
    id = f"{claims['iss']}#{name}" if claims.get("iss") else name
    return Principal(id, frozenset(token.scopes), claims)


AUTHENTICATED: PrincipalHook = authenticated


@dataclass(frozen=True)
class Callers:
    hook: PrincipalHook
    allow_anonymous: bool

    def __post_init__(self) -> None:
        if not callable(self.hook):
            got = type(self.hook).__name__
            raise ConfigError(f"principal must be a function of the request, got {got}")

    async def identify(self, request: Request) -> Principal | None:
        """The caller, None for an anonymous one who may be served, or else a protocol error."""
        try:
            found = self.hook(request)
            caller = await found if inspect.isawaitable(found) else found
            if not isinstance(caller, Principal | str | None):
                raise TypeError("the hook must return a Principal, an id or None")
        except AuthError as error:
            raise refused(str(error), error.kind) from None
        except Exception as error:
            log_failure(_log, "the principal hook", error)
            message = "the caller could not be identified; try again"
            raise MCPError(INTERNAL_ERROR, message, {"kind": Unavailable.kind}) from None
        if caller:
            return Principal(caller) if isinstance(caller, str) else caller
        if not self.allow_anonymous:
            raise refused("this server needs credentials, and the request has no valid ones")
        if request.request is not None:
            try:
                _require_local(getattr(request.request.client, "host", None))
            except RequestRefused as error:
                raise refused(str(error), error.kind) from None
        return None

    async def guard(self, ctx: Request, call_next: CallNext) -> HandlerResult:
        """A middleware for the requests whose handlers do not ask who is calling."""
        if ctx.request_id is not None and ctx.method not in _ASK_FOR_THEMSELVES:
            await self.identify(ctx)
        return await call_next(ctx)


def refused(message: str, kind: str = "unauthorized") -> MCPError:
    return MCPError(INVALID_REQUEST, message, {"kind": kind})
