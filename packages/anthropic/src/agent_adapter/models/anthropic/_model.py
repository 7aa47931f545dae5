"""The model port for Anthropic."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import anthropic

from agent_adapter.authoring import checks_types

# isort: split
from agent_adapter.errors import ConfigError
from agent_adapter.models import PromptCachePlugin
from agent_adapter.models.base import CredentialsCallback, ProviderModel, checked_client_kwargs

from ._driver import AnthropicDriver
from ._request import RequestBuilder

_SYNC_CLIENTS = (anthropic.Anthropic, anthropic.AnthropicBedrock, anthropic.AnthropicVertex)


@checks_types
class AnthropicModel(ProviderModel):
    """A model behind Anthropic's Messages API, or behind a server that speaks it.

    Args:
        model: The model's name.
        client: An async client of the SDK to use and never close; it belongs to one event loop.
        client_kwargs: Arguments of `anthropic.AsyncAnthropic`, for a client per event loop that is
            made on first use.
        cache_plugin: Prompt-cache settings, such as `AnthropicPromptCache()`.
        max_tokens: The longest reply, for a request without `max_output_tokens`.
        defaults: Arguments of the SDK's `create` for every request; a request's own win.
        strict_tools: Whether to ask for strict arguments wherever the provider's limits allow it.
        provider: The provider's name in the ledger.
        send_media: False for a model that reads only text; it then gets placeholders.
        credentials: Gives each caller's key and base URL, from its `ToolContext`.
        max_clients: How many callers' clients each event loop keeps open.

    Raises:
        ConfigError: A setting is invalid, or the client is not async.
    """

    def __init__(
        self,
        model: str,
        *,
        client: Any | None = None,
        client_kwargs: Mapping[str, Any] | None = None,
        cache_plugin: PromptCachePlugin | None = None,
        max_tokens: int = 4096,
        defaults: Mapping[str, Any] | None = None,
        strict_tools: bool = True,
        provider: str = "anthropic",
        send_media: bool = True,
        credentials: CredentialsCallback | None = None,
        max_clients: int = 64,
    ) -> None:
        if isinstance(client, _SYNC_CLIENTS):
            raise ConfigError("AnthropicModel needs an async client: use anthropic.AsyncAnthropic")
        if type(max_tokens) is not int or max_tokens < 1:
            raise ConfigError(f"max_tokens must be a whole number above 0, got {max_tokens!r}")
        driver = AnthropicDriver(
            checked_client_kwargs(client_kwargs, anthropic.AsyncAnthropic),
            RequestBuilder(
                model, provider, max_tokens, dict(defaults or {}), strict_tools, send_media
            ),
        )
        super().__init__(
            model,
            driver,
            provider=provider,
            client=client,
            client_kwargs=client_kwargs,
            cache_plugin=cache_plugin,
            credentials=credentials,
            max_clients=max_clients,
        )
