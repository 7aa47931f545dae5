"""The part of a port that knows one SDK."""

from __future__ import annotations

import inspect
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Mapping
from typing import Any

from agent_adapter import LLMRequest, LLMResponse
from agent_adapter.errors import ConfigError, ModelError

from ._credentials import Credentials
from ._reader import ReplyReader


class Driver(ABC):
    """Makes an SDK's clients and calls, for a `ProviderModel`."""

    @abstractmethod
    def open(self, credentials: Credentials | None) -> Any:
        """A new client. With `credentials`, it must use no other key."""

    @abstractmethod
    async def close(self, client: Any) -> None:
        """Close a client that `open` made."""

    @abstractmethod
    def secrets(self, client: Any) -> list[str]:
        """The client's keys, to mask in errors."""

    @abstractmethod
    def key_fields(self, given_client: Any | None) -> Mapping[str, Any]:
        """The server and the settings that change a reply; never a key."""

    @abstractmethod
    def prepare(self, request: LLMRequest) -> tuple[dict[str, Any], ReplyReader]:
        """The SDK's arguments for `request`, and a reader for its reply."""

    @abstractmethod
    async def send(self, client: Any, kwargs: dict[str, Any], reader: Any) -> LLMResponse:
        """Make the call, and give its reply as `reader` reads it."""

    @abstractmethod
    def chunks(self, client: Any, kwargs: dict[str, Any], reader: Any) -> AsyncIterator[Any]:
        """Make the call as a stream, and yield what `reader.feed` takes."""

    @abstractmethod
    def translate(self, error: Exception, reader: ReplyReader) -> ModelError | None:
        """The error for a provider's answer; None leaves it to the rules that all SDKs share."""


def checked_client_kwargs(kwargs: Mapping[str, Any] | None, client_class: type) -> dict[str, Any]:
    """A copy of `kwargs`, if `client_class` takes them all."""
    known = [name for name in inspect.signature(client_class).parameters if name[0] != "_"]
    if unknown := sorted((kwargs or {}).keys() - inspect.signature(client_class).parameters.keys()):
        raise ConfigError(
            f"client_kwargs has {unknown}, but {client_class.__name__} takes {', '.join(known)}"
        )
    return dict(kwargs or {})
