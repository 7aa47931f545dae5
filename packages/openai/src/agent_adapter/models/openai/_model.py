"""The model port for OpenAI and compatible servers."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal

import openai

from agent_adapter.authoring import checks_types

# isort: split
from agent_adapter.errors import ConfigError
from agent_adapter.models import PromptCachePlugin
from agent_adapter.models.base import (
    CredentialsCallback,
    ProviderModel,
    azure_endpoint,
    checked_client_kwargs,
)

from ._driver import OpenAIDriver


@checks_types
class OpenAIModel(ProviderModel):
    """A model behind OpenAI's API, or behind a server that speaks it.

    Args:
        model: The model's name.
        api: `responses`, or `chat` for Chat Completions, which more servers have.
        client: An `openai.AsyncOpenAI` to use and never close; it belongs to one event loop.
        client_kwargs: Arguments of `openai.AsyncOpenAI`, for a client per event loop that is made
            on first use.
        cache_plugin: Prompt-cache settings, such as `OpenAIPromptCache()`.
        strict_tools: Whether to ask for strict arguments wherever a tool's schema allows it.
        defaults: Arguments of the SDK's `create` for every request; a request's own win.
        provider: The provider's name in the ledger.
        send_media: False for a model that reads only text; it then gets placeholders.
        credentials: Gives each caller's key and base URL, from its `ToolContext`.
        max_clients: How many callers' clients each event loop keeps open.
        azure_deployment_type: On Azure, where the price depends on it. Without it, the cost of a
            call there is unknown.

    Raises:
        ConfigError: A setting is invalid, or the client is not async.
    """

    def __init__(
        self,
        model: str,
        *,
        api: Literal["responses", "chat"] = "responses",
        client: Any | None = None,
        client_kwargs: Mapping[str, Any] | None = None,
        cache_plugin: PromptCachePlugin | None = None,
        strict_tools: bool = True,
        defaults: Mapping[str, Any] | None = None,
        provider: str = "openai",
        send_media: bool = True,
        credentials: CredentialsCallback | None = None,
        max_clients: int = 64,
        azure_deployment_type: Literal["global", "data-zone", "regional"] | None = None,
    ) -> None:
        if api not in ("responses", "chat"):
            raise ConfigError(f"api must be 'responses' or 'chat', got {api!r}")
        if isinstance(client, openai.OpenAI):
            raise ConfigError("OpenAIModel needs an async client: use openai.AsyncOpenAI")
        options = {
            "model": model,
            "strict_tools": strict_tools,
            "defaults": dict(defaults or {}),
            "provider": provider,
            "send_media": send_media,
        }
        kwargs = checked_client_kwargs(client_kwargs, openai.AsyncOpenAI)
        super().__init__(
            model,
            OpenAIDriver(api, kwargs, options, azure_endpoint(azure_deployment_type)),
            provider=provider,
            client=client,
            client_kwargs=client_kwargs,
            cache_plugin=cache_plugin,
            credentials=credentials,
            max_clients=max_clients,
        )
        self.api = api
