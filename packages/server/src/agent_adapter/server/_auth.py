"""Who a caller is."""

from __future__ import annotations

import time
from collections.abc import Awaitable, Callable, Mapping
from typing import TYPE_CHECKING, Any, Protocol

from agent_adapter import Principal, ToolSpec
from agent_adapter.errors import ConfigError
from agent_adapter.integrations.base.serving import TokenTable, bearer_token
from agent_adapter.runtime import call_off_loop

from ._messages import RequestInfo

if TYPE_CHECKING:
    from mcp.server.auth.provider import AccessToken

Authenticator = Callable[[RequestInfo], Awaitable[Principal | None]]
Authorizer = Callable[[Principal, ToolSpec, Mapping[str, Any] | None], Awaitable[bool]]


class TokenVerifier(Protocol):
    """Checks a bearer token. A verifier written for the MCP SDK is one too."""

    async def verify_token(self, token: str, /) -> Principal | AccessToken | None:
        """Whose token it is, or None.

        Args:
            token: The bearer token that a client sent.
        """


def bearer_auth(tokens: Mapping[str, Principal] | TokenVerifier) -> Authenticator:
    """An authenticator for `Authorization: Bearer <token>`, from a table or a verifier.

    Args:
        tokens: The caller for each token, or a verifier.

    Raises:
        ConfigError: The table is empty, or holds something other than `Principal`s.
    """
    if not isinstance(tokens, Mapping):
        return _verifying(tokens)
    if not tokens or not all(isinstance(p, Principal) and p.id for p in tokens.values()):
        raise ConfigError("bearer_auth needs at least one entry like {token: Principal(id='app')}")
    table = TokenTable(tokens)

    async def authenticate(request: RequestInfo) -> Principal | None:
        return table.get(bearer_token(request.headers.get("authorization")))

    return authenticate


def _verifying(verifier: TokenVerifier) -> Authenticator:
    verify: Any = getattr(verifier, "verify_token", verifier)
    if not callable(verify):
        raise ConfigError(
            "bearer_auth takes {token: Principal(...)}, or an object with verify_token(token); "
            f"got {type(verifier).__name__}"
        )

    async def authenticate(request: RequestInfo) -> Principal | None:
        token = bearer_token(request.headers.get("authorization"))
        found = await call_off_loop(verify, token) if token else None
        if found is None or isinstance(found, Principal):
            return found
        if found.expires_at is not None and found.expires_at <= time.time():
            return None
        caller = found.subject or found.client_id
        return Principal(caller, frozenset(found.scopes), found.claims or {})

    return authenticate
