"""The parts of a reply's cache key that only an `await` can give."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from typing import Any, Protocol, Self

from agent_adapter._digest import digest
from agent_adapter.errors import ModelAuthError
from agent_adapter.runtime._ids import new_id


class _Account(Protocol):
    @property
    def api_key(self) -> str | None: ...
    @property
    def base_url(self) -> str | None: ...


class AccountField(str):
    """Stands in a cache key for credentials that only an `await` can give.

    Its text is unique, so a key that is made without `resolve_key_fields` matches no other.
    """

    ask: Callable[[], Awaitable[_Account]]

    @classmethod
    def of(cls, ask: Callable[[], Awaitable[_Account]]) -> Self:
        pending = cls(new_id())
        pending.ask = ask
        return pending


async def resolve_key_fields(fields: Any) -> Any:
    """A port's `cache_key_fields`, with a digest of the caller's credentials where they count.

    Args:
        fields: What the port's `cache_key_fields` gave.
    """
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
