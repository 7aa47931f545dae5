"""Model ports: one protocol for every provider, and wrappers that compose."""

from pkgutil import extend_path
from typing import TYPE_CHECKING

from agent_adapter._lazy import lazy_names, names_in

# Provider distributions install their modules inside this package.
__path__ = extend_path(__path__, __name__)

if TYPE_CHECKING:
    from agent_adapter._messages import Citation, OutputSchema, ProviderRaw, ServerToolCall
    from agent_adapter._model_caps import CapabilityLookup, ModelCaps
    from agent_adapter.models.base import (
        Credentials,
        PromptCachePlugin,
        StreamAssembler,
        load_model,
        model_error,
        normalise_usage,
        usage_anthropic,
        usage_gemini,
        usage_openai_chat,
        usage_openai_responses,
        usage_voyage,
    )
    from agent_adapter.models.wrappers import (
        DEFAULT_FALL_ON,
        CallableModel,
        CascadeModel,
        FallbackModel,
        RetryingModel,
        TextToolModel,
        ThrottledModel,
    )

    from ._instrumented import InstrumentedModel
    from ._output import finalise_output
    from ._port import (
        LLMPort,
        PartialOutput,
        ReasoningDelta,
        StreamDone,
        StreamEvent,
        TextDelta,
        ToolCallDelta,
    )
    from ._reply import make_response
    from .anthropic import AnthropicModel as AnthropicModel
    from .gemini import GeminiModel as GeminiModel
    from .litellm import LiteLLMModel as LiteLLMModel
    from .openai import OpenAIModel as OpenAIModel
else:
    __getattr__ = lazy_names(
        __name__,
        {
            "agent_adapter._messages": "Citation OutputSchema ProviderRaw ServerToolCall",
            "agent_adapter._model_caps": "CapabilityLookup ModelCaps",
            "._instrumented": "InstrumentedModel",
            "._output": "finalise_output",
            "._port": "LLMPort PartialOutput ReasoningDelta StreamDone StreamEvent TextDelta "
            "ToolCallDelta",
            "._reply": "make_response",
        },
        {
            "AnthropicModel": ("anthropic", "agent_adapter.models.anthropic"),
            "GeminiModel": ("gemini", "agent_adapter.models.gemini"),
            "LiteLLMModel": ("litellm", "agent_adapter.models.litellm"),
            "OpenAIModel": ("openai", "agent_adapter.models.openai"),
            **names_in(
                "models",
                "agent_adapter.models.wrappers",
                "CallableModel CascadeModel DEFAULT_FALL_ON FallbackModel RetryingModel "
                "TextToolModel ThrottledModel",
            ),
            **names_in(
                "models",
                "agent_adapter.models.base",
                "Credentials PromptCachePlugin StreamAssembler load_model model_error "
                "normalise_usage usage_anthropic usage_gemini usage_openai_chat "
                "usage_openai_responses usage_voyage",
            ),
        },
    )

__all__ = [
    "DEFAULT_FALL_ON",
    "CallableModel",
    "CapabilityLookup",
    "CascadeModel",
    "Citation",
    "Credentials",
    "FallbackModel",
    "InstrumentedModel",
    "LLMPort",
    "ModelCaps",
    "OutputSchema",
    "PartialOutput",
    "PromptCachePlugin",
    "ProviderRaw",
    "ReasoningDelta",
    "RetryingModel",
    "ServerToolCall",
    "StreamAssembler",
    "StreamDone",
    "StreamEvent",
    "TextDelta",
    "TextToolModel",
    "ThrottledModel",
    "ToolCallDelta",
    "finalise_output",
    "load_model",
    "make_response",
    "model_error",
    "normalise_usage",
    "usage_anthropic",
    "usage_gemini",
    "usage_openai_chat",
    "usage_openai_responses",
    "usage_voyage",
]
