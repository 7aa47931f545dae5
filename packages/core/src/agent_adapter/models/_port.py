"""The protocol of a model, and what it streams."""

from __future__ import annotations

from collections.abc import AsyncIterator, Mapping
from typing import Any, Literal, Protocol, runtime_checkable

from agent_adapter._messages import LLMRequest, LLMResponse
from agent_adapter._record import Record


class TextDelta(Record):
    """A piece of the reply's text."""

    type: Literal["text"] = "text"
    text: str


class ReasoningDelta(Record):
    """A piece of the model's reasoning, which is no part of its answer."""

    type: Literal["reasoning"] = "reasoning"
    text: str


class ToolCallDelta(Record):
    """A piece of a tool call; pieces with the same `index` belong together."""

    type: Literal["tool_call"] = "tool_call"
    index: int
    id: str = ""
    name: str = ""
    arguments_delta: str = ""


class PartialOutput(Record):
    """The structured output as far as it has arrived; it is not validated."""

    type: Literal["partial_output"] = "partial_output"
    value: Any


class StreamDone(Record):
    """The last item of a stream: the whole reply."""

    type: Literal["done"] = "done"
    response: LLMResponse


StreamEvent = TextDelta | ReasoningDelta | ToolCallDelta | PartialOutput | StreamDone


@runtime_checkable
class LLMPort(Protocol):
    """A model. Its `provider` and `model` attributes, if it has them, name it in the ledger."""

    async def generate(self, request: LLMRequest, /) -> LLMResponse:
        """The reply to `request`; a failure is a `ModelError`."""

    def stream(self, request: LLMRequest, /) -> AsyncIterator[StreamEvent]:
        """The reply in pieces, ending with `StreamDone`."""

    def cache_key_fields(self, request: LLMRequest, /) -> Mapping[str, Any]:
        """The port's own settings that change the reply, for the response cache's key."""
