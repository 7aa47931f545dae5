"""The model port for Gemini."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeVar

from google import genai
from google.genai import types
from pydantic import BaseModel, ValidationError

from agent_adapter.authoring import checks_types
from agent_adapter.errors import ConfigError
from agent_adapter.models import PromptCachePlugin
from agent_adapter.models.base import CredentialsCallback, ProviderModel, checked_client_kwargs

from ._driver import GeminiDriver
from ._prompt_cache import GeminiPromptCache
from ._request import RequestBuilder

M = TypeVar("M", bound=BaseModel)


@checks_types
class GeminiModel(ProviderModel):
    """A Gemini model, on the Gemini API or Vertex AI.

    Args:
        model: The model's name.
        client: A `genai.Client` to use and never close; it belongs to one event loop.
        client_kwargs: Arguments of `genai.Client`, for a client per event loop that is made on
            first use.
        cache_plugin: Prompt-cache settings, such as `GeminiPromptCache()`.
        thinking: Fields of the SDK's `ThinkingConfig`; a request's `reasoning` sets the amount.
        defaults: Fields of `GenerateContentConfig` for every request; a request's own win.
        provider: The provider's name in the ledger.
        send_media: False to send placeholders in place of images and files.
        credentials: Gives each caller's key and base URL, from its `ToolContext`.
        max_clients: How many callers' clients each event loop keeps open.
    """

    def __init__(
        self,
        model: str,
        *,
        client: Any | None = None,
        client_kwargs: Mapping[str, Any] | None = None,
        cache_plugin: PromptCachePlugin | None = None,
        thinking: Mapping[str, Any] | None = None,
        defaults: Mapping[str, Any] | None = None,
        provider: str = "gemini",
        send_media: bool = True,
        credentials: CredentialsCallback | None = None,
        max_clients: int = 64,
    ) -> None:
        kwargs = checked_client_kwargs(client_kwargs, genai.Client)
        http_options = _checked("http_options", types.HttpOptions, kwargs.get("http_options"))
        _checked("defaults", types.GenerateContentConfig, defaults)
        config = dict(defaults or {})
        in_defaults = config.pop("thinking_config", None)
        thoughts = _checked("thinking", types.ThinkingConfig, thinking or in_defaults)
        amount = thoughts.model_dump(mode="json", exclude_none=True)
        builder = RequestBuilder(model, provider, amount, config, send_media)
        cache = cache_plugin if isinstance(cache_plugin, GeminiPromptCache) else None
        super().__init__(
            model,
            GeminiDriver(kwargs, http_options, builder, cache),
            provider=provider,
            client=client,
            client_kwargs=client_kwargs,
            cache_plugin=cache_plugin,
            credentials=credentials,
            max_clients=max_clients,
        )


def _checked(setting: str, kind: type[M], value: object) -> M:
    try:
        return kind.model_validate(dict(value) if isinstance(value, Mapping) else value or {})
    except ValidationError as error:
        faults = "; ".join(f"{'.'.join(map(str, f['loc']))}: {f['msg']}" for f in error.errors())
        raise ConfigError(f"{setting} takes the fields of {kind.__name__}: {faults}") from None
