"""A key and a server for each caller."""

from __future__ import annotations

import logging
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from agent_adapter._context import ToolContext
from agent_adapter._control_flow import is_control_flow
from agent_adapter._digest import digest
from agent_adapter._logs import log_failure
from agent_adapter.errors import AdapterError, ConfigError, ModelAuthError
from agent_adapter.runtime._current import current_context
from agent_adapter.runtime._ids import new_id
from agent_adapter.runtime._threads import call_off_loop

_log = logging.getLogger("agent_adapter.models")


@dataclass(frozen=True, slots=True)
class Credentials:
    """What a port's `credentials` callback returns; without a `base_url`, the port's own holds."""

    api_key: str | None = field(repr=False)
    base_url: str | None = None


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


class AccountField(str):
    """Stands in a cache key for credentials that only an `await` can give.

    Its text is unique, so a key that is made without `resolve_key_fields` matches no other.
    """

    ask: Callable[[], Awaitable[Credentials]]

    @classmethod
    def of(cls, ask: Callable[[], Awaitable[Credentials]]) -> Self:
        pending = cls(new_id())
        pending.ask = ask
        return pending


async def resolve_key_fields(fields: Any) -> Any:
    """A port's `cache_key_fields`, with a digest of the caller's credentials where they count."""
    if isinstance(fields, AccountField):
        try:
            found = await fields.ask()
        except ModelAuthError:  # the call reports it, or falls back to a model that has a key
            return str(fields)
        return digest([found.api_key, found.base_url])
    if isinstance(fields, Mapping):
        return {name: await resolve_key_fields(value) for name, value in fields.items()}
    if isinstance(fields, list):
        return [await resolve_key_fields(value) for value in fields]
    return fields
