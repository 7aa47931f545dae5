"""Who is calling, and what they may call."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from a2a.auth.user import User
from a2a.server.context import ServerCallContext
from starlette.requests import Request

from agent_adapter import Principal, ToolSpec
from agent_adapter.authoring import require_type
from agent_adapter.errors import ConfigError
from agent_adapter.integrations.base.serving import TokenTable, bearer_token

PRINCIPAL_STATE = "aa.a2a.principal"
"""Where a `ServerCallContext.state` holds the caller."""


@dataclass(frozen=True)
class Caller:
    """A caller of an A2A server."""

    id: str
    """Keeps their tasks, runs and approvals apart from others'. An empty one is anonymous."""
    scopes: frozenset[str] = field(default_factory=frozenset)
    """Their permissions."""


Authenticator = Callable[[Request], Awaitable[Caller | Principal | None]]
Authorizer = Callable[[Principal, ToolSpec, Mapping[str, Any] | None], Awaitable[bool]]
"""Whether a caller may see a tool (no arguments), and make a call (its validated arguments)."""


def static_bearer(tokens: Mapping[str, str | Caller]) -> Authenticator:
    """Make an authenticator for `Authorization: Bearer <token>`.

    Args:
        tokens: The caller, or their id, for each token.

    Raises:
        ConfigError: A token maps to something else.
    """
    require_type("tokens", tokens, Mapping)
    callers = {token: Caller(who) if isinstance(who, str) else who for token, who in tokens.items()}
    if not all(getattr(caller, "id", "") for caller in callers.values()):
        raise ConfigError("each token must map to a Caller, or to an id that is not empty")
    table = TokenTable(callers)

    async def authenticate(request: Request) -> Caller | None:
        return table.get(bearer_token(request.headers.get("authorization")))

    return authenticate


def as_principal(caller: object) -> Principal | None:
    if isinstance(caller, Caller):
        caller = Principal(caller.id, frozenset(caller.scopes))
    if not isinstance(caller, Principal | None):
        raise ConfigError(f"a caller is a Caller, a Principal or None, got {type(caller).__name__}")
    return caller if caller and caller.id else None


def principal_in(context: ServerCallContext) -> Principal | None:
    """The caller that our app found, or else the user of the host's own A2A server."""
    if PRINCIPAL_STATE in context.state:
        return as_principal(context.state[PRINCIPAL_STATE])
    return as_principal(Caller(context.user.user_name)) if context.user.is_authenticated else None


class SdkUser(User):
    """The SDK's task stores keep tasks apart by `user_name`."""

    def __init__(self, principal: Principal | None) -> None:
        self._id = principal.id if principal else ""

    @property
    def is_authenticated(self) -> bool:
        return bool(self._id)

    @property
    def user_name(self) -> str:
        return self._id
