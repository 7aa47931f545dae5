"""Making a model from its name."""

from __future__ import annotations

from typing import Any

from agent_adapter.authoring.plugins import load_plugin, plugin_names
from agent_adapter.errors import ConfigError
from agent_adapter.models import LLMPort

_GROUP = "agent_adapter.models"


def load_model(name: str, /, **options: Any) -> LLMPort:
    """Make a model from its name.

    Args:
        name: The provider and the model, such as `openai:gpt-5.4`.
        **options: The keywords of that provider's port, such as those of `OpenAIModel`.

    Raises:
        ConfigError: The provider is unknown, or refuses the options.
        MissingDependency: The provider is one of ours, and is not installed.
    """
    provider, _, model = name.partition(":") if isinstance(name, str) else ("", "", "")
    if not (provider and model):
        raise ConfigError(
            f"a model's name is 'provider:model', such as 'openai:gpt-5.4', got {name!r}; "
            f"installed providers: {sorted(plugin_names(_GROUP))}"
        )
    factory: Any = load_plugin(_GROUP, provider, what="model provider")
    try:
        port = factory(model, **options)
    except TypeError as error:
        raise ConfigError(f"cannot make the model {name!r}: {error}") from error
    if not isinstance(port, LLMPort):
        raise ConfigError(
            f"the model provider {provider!r} returned {type(port).__name__}, which lacks "
            "generate, stream or cache_key_fields"
        )
    return port
