"""A key and a server for each caller."""

from __future__ import annotations

import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from agent_adapter import ToolContext
from agent_adapter.authoring import is_control_flow, log_failure
from agent_adapter.errors import AdapterError, ConfigError, ModelAuthError
from agent_adapter.runtime import call_off_loop, current_context

_log = logging.getLogger("agent_adapter.models")


@dataclass(frozen=True, slots=True)
class Credentials:
    """What a port's `credentials` callback returns."""

    api_key: str | None = field(repr=False)
    """The caller's key."""
    base_url: str | None = None
    """The caller's server; by default, the port's own."""


CredentialsCallback = Callable[
    [ToolContext], Awaitable[Credentials | str | None] | Credentials | str | None
]
"""The caller's context -> its `Credentials`, or only its key; None if it has none."""


async def ask_credentials(callback: CredentialsCallback, provider: str, model: str) -> Credentials:
    """The current caller's credentials, which have a key."""

    def refusal(why: str) -> ModelAuthError:
        message = f"model {model!r} has no API key for this caller: its credentials callback {why}"
        return ModelAuthError(message, provider=provider, model=model)

    try:
        found: object = await call_off_loop(callback, current_context() or ToolContext())
    except Exception as error:
        if isinstance(error, AdapterError) or is_control_flow(error):
            raise
        log_failure(_log, f"the credentials callback of model {model!r}", error)
        raise refusal(f"raised {type(error).__name__}") from None
    if isinstance(found, str | None):
        found = Credentials(found)
    if not isinstance(found, Credentials) or not isinstance(found.api_key, str | None):
        raise ConfigError(
            f"the credentials callback of model {model!r} must return Credentials(api_key, "
            f"base_url) with the key as text, a key or None; got {type(found).__name__}"
        )
    if not (key := (found.api_key or "").strip()):
        raise refusal("returned none")
    return Credentials(key, str(found.base_url) if found.base_url else None)
