"""Model ports: one protocol for every provider, and wrappers that compose."""

from pkgutil import extend_path
from typing import TYPE_CHECKING

from agent_adapter._lazy import lazy_names

# Provider distributions install their modules inside this package.
__path__ = extend_path(__path__, __name__)

if TYPE_CHECKING:
    from agent_adapter._messages import OutputSchema, ProviderRaw
    from agent_adapter._model_caps import CapabilityLookup, ModelCaps

    from ._assembler import StreamAssembler
    from ._callable import CallableModel
    from ._cascade import CascadeModel
    from ._credentials import Credentials
    from ._fallback import DEFAULT_FALL_ON, FallbackModel
    from ._http_errors import model_error
    from ._instrumented import InstrumentedModel
    from ._load import load_model
    from ._output import finalise_output
    from ._port import LLMPort, PartialOutput, StreamDone, StreamEvent, TextDelta, ToolCallDelta
    from ._prompt_cache import PromptCachePlugin
    from ._reply import make_response
    from ._retrying import RetryingModel
    from ._text_tools import TextToolModel
    from ._throttled import ThrottledModel
    from ._usage import (
        normalise_usage,
        usage_anthropic,
        usage_gemini,
        usage_openai_chat,
        usage_openai_responses,
        usage_voyage,
    )
    from .anthropic import AnthropicModel as AnthropicModel
    from .gemini import GeminiModel as GeminiModel
    from .litellm import LiteLLMModel as LiteLLMModel
    from .openai import OpenAIModel as OpenAIModel
else:
    __getattr__ = lazy_names(
        __name__,
        {
            "agent_adapter._messages": "OutputSchema ProviderRaw",
            "agent_adapter._model_caps": "CapabilityLookup ModelCaps",
            "._assembler": "StreamAssembler",
            "._callable": "CallableModel",
            "._cascade": "CascadeModel",
            "._credentials": "Credentials",
            "._fallback": "DEFAULT_FALL_ON FallbackModel",
            "._http_errors": "model_error",
            "._instrumented": "InstrumentedModel",
            "._load": "load_model",
            "._output": "finalise_output",
            "._port": "LLMPort PartialOutput StreamDone StreamEvent TextDelta ToolCallDelta",
            "._prompt_cache": "PromptCachePlugin",
            "._reply": "make_response",
            "._retrying": "RetryingModel",
            "._text_tools": "TextToolModel",
            "._throttled": "ThrottledModel",
            "._usage": "normalise_usage usage_anthropic usage_gemini usage_openai_chat "
            "usage_openai_responses usage_voyage",
        },
        elsewhere={
            "AnthropicModel": ("anthropic", "agent_adapter.models.anthropic"),
            "GeminiModel": ("gemini", "agent_adapter.models.gemini"),
            "LiteLLMModel": ("litellm", "agent_adapter.models.litellm"),
            "OpenAIModel": ("openai", "agent_adapter.models.openai"),
        },
    )

__all__ = [
    "DEFAULT_FALL_ON",
    "CallableModel",
    "CapabilityLookup",
    "CascadeModel",
    "Credentials",
    "FallbackModel",
    "InstrumentedModel",
    "LLMPort",
    "ModelCaps",
    "OutputSchema",
    "PartialOutput",
    "PromptCachePlugin",
    "ProviderRaw",
    "RetryingModel",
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
