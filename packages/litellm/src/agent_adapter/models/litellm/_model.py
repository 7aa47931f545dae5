"""The model port for LiteLLM."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal

from agent_adapter.authoring import checks_types
from agent_adapter.errors import ConfigError
from agent_adapter.models import PromptCachePlugin
from agent_adapter.models.base import CredentialsCallback, ProviderModel, azure_endpoint

from ._driver import LiteLLMDriver
from ._sdk import litellm, openai_compatible_providers

# These ignore `api_key` and sign in as the machine.
_KEYLESS = ("vertex_ai", "sagemaker", "github_copilot", "chatgpt", "oci")


@checks_types
class LiteLLMModel(ProviderModel):
    """A model of any provider that LiteLLM knows.

    Args:
        model: `provider/model`, such as `mistral/mistral-large-latest`. The ledger gets the two
            apart, and a request's own `model` is one of the same provider.
        client_kwargs: Arguments of `litellm.acompletion` that say where and as whom to call, such
            as `api_key`, `api_base` and `timeout`.
        cache_plugin: Edits the arguments to use the provider's prompt cache.
        strict_tools: Whether to send tools in OpenAI's strict form, which few providers enforce.
        defaults: Arguments of `litellm.acompletion` for every request; a request's own win.
        send_media: False for a model that reads only text; it then gets placeholders.
        credentials: Gives each caller's key and base URL, from its `ToolContext`.
        max_clients: How many callers' clients each event loop keeps open.
        azure_deployment_type: On Azure, where the price depends on it. Without it, the cost of a
            call there is unknown.

    Raises:
        ConfigError: LiteLLM does not know the provider, or would ignore `credentials`.
    """

    def __init__(
        self,
        model: str,
        *,
        client_kwargs: Mapping[str, Any] | None = None,
        cache_plugin: PromptCachePlugin | None = None,
        strict_tools: bool = False,
        defaults: Mapping[str, Any] | None = None,
        send_media: bool = True,
        credentials: CredentialsCallback | None = None,
        max_clients: int = 64,
        azure_deployment_type: Literal["global", "data-zone", "regional"] | None = None,
    ) -> None:
        provider, _, name = model.partition("/") if isinstance(model, str) else ("", "", "")
        if not name or provider not in (
            *litellm.provider_list,
            *openai_compatible_providers,
        ):
            raise ConfigError(
                "LiteLLMModel takes 'provider/model' with a provider that LiteLLM knows, such as "
                f"'mistral/mistral-large-latest', got {model!r}"
            )
        kwargs = dict(client_kwargs or {})
        if "base_url" in kwargs:
            kwargs["api_base"] = kwargs.pop("base_url")
        if credentials is not None and (provider.startswith(_KEYLESS) or "client" in kwargs):
            raise ConfigError(
                f"credentials= would be ignored: with a client, or for {', '.join(_KEYLESS)}, "
                "LiteLLM uses no API key of ours; make a model for each account"
            )
        options = {
            "strict_tools": strict_tools,
            "defaults": dict(defaults or {}),
            "send_media": send_media,
        }
        super().__init__(
            name,
            LiteLLMDriver(provider, name, kwargs, options, azure_endpoint(azure_deployment_type)),
            provider=provider,
            client_kwargs=kwargs,
            cache_plugin=cache_plugin,
            credentials=credentials,
            max_clients=max_clients,
        )
