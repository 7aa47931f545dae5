"""Model ports: one protocol for every provider, and wrappers that compose."""

from pkgutil import extend_path

from agent_adapter._messages import OutputSchema, ProviderRaw

from ._port import LLMPort, PartialOutput, StreamDone, StreamEvent, TextDelta, ToolCallDelta

# Provider distributions install their modules inside this package.
__path__ = extend_path(__path__, __name__)

__all__ = [
    "LLMPort",
    "OutputSchema",
    "PartialOutput",
    "ProviderRaw",
    "StreamDone",
    "StreamEvent",
    "TextDelta",
    "ToolCallDelta",
]
