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
        """A new client. With `credentials`, it must use no other key.

        Args:
            credentials: The caller's own key, if there is one.
        """

    @abstractmethod
    async def close(self, client: Any) -> None:
        """Close a client that `open` made.

        Args:
            client: The SDK's client.
        """

    @abstractmethod
    def secrets(self, client: Any) -> list[str]:
        """The client's keys, to mask in errors.

        Args:
            client: The SDK's client.
        """

    @abstractmethod
    def key_fields(self, given_client: Any | None) -> Mapping[str, Any]:
        """The server and the settings that change a reply; never a key.

        Args:
            given_client: The host's own client, if it gave one.
        """

    @abstractmethod
    def prepare(self, request: LLMRequest) -> tuple[dict[str, Any], ReplyReader]:
        """The SDK's arguments for `request`, and a reader for its reply.

        Args:
            request: What the model is asked.
        """

    @abstractmethod
    async def send(self, client: Any, kwargs: dict[str, Any], reader: Any) -> LLMResponse:
        """Make the call, and give its reply as `reader` reads it.

        Args:
            client: The SDK's client.
            kwargs: The arguments for the provider's SDK.
            reader: Reads the provider's reply.
        """

    @abstractmethod
    def chunks(self, client: Any, kwargs: dict[str, Any], reader: Any) -> AsyncIterator[Any]:
        """Make the call as a stream, and yield what `reader.feed` takes.

        Args:
            client: The SDK's client.
            kwargs: The arguments for the provider's SDK.
            reader: Reads the provider's reply.
        """

    @abstractmethod
    def translate(self, error: Exception, reader: ReplyReader) -> ModelError | None:
        """The error for a provider's answer; None leaves it to the rules that all SDKs share.

        Args:
            error: What the SDK raised.
            reader: Reads the provider's reply.
        """

    def loads_tools(self, model: str) -> bool:
        """Whether `prepare` can send a `DeferredTool` and a `LoadingResult` to `model`.

        Args:
            model: The model's name.
        """
        return False

    def endpoint(self, client: Any) -> str:
        """The kind of server that `client` calls, if that may cost more than the list price.

        Args:
            client: The SDK's client.
        """
        return ""


def checked_client_kwargs(kwargs: Mapping[str, Any] | None, client_class: type) -> dict[str, Any]:
    """A copy of `kwargs`, if `client_class` takes them all.

    Args:
        kwargs: What was given as `client_kwargs=`.
        client_class: The SDK's client class.

    Raises:
        ConfigError: The class does not take one of them.
    """
    known = [name for name in inspect.signature(client_class).parameters if name[0] != "_"]
    if unknown := sorted((kwargs or {}).keys() - inspect.signature(client_class).parameters.keys()):
        raise ConfigError(
            f"client_kwargs has {unknown}, but {client_class.__name__} takes {', '.join(known)}"
        )
    return dict(kwargs or {})


def azure_endpoint(deployment_type: str | None) -> str:
    """The `Driver.endpoint` of an Azure deployment; neither its address nor its replies show it.

    Args:
        deployment_type: "global", "data-zone", "regional", or None if that is unknown.

    Raises:
        ConfigError: It is none of those.
    """
    if deployment_type not in (None, "global", "data-zone", "regional"):
        raise ConfigError(
            "azure_deployment_type must be 'global', 'data-zone' or 'regional', "
            f"got {deployment_type!r}"
        )
    return "" if deployment_type == "global" else f"azure-{deployment_type or 'unknown'}"
