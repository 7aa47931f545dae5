"""The protocol of a model, and what it streams."""

from __future__ import annotations

from collections.abc import AsyncIterator, Mapping
from typing import Any, Literal, Protocol, runtime_checkable

from agent_adapter._messages import LLMRequest, LLMResponse
from agent_adapter._record import Record


class TextDelta(Record):
    """A piece of the reply's text."""

    type: Literal["text"] = "text"
    """Tells it from the other stream events."""
    text: str
    """The piece."""


class ReasoningDelta(Record):
    """A piece of the model's reasoning, which is no part of its answer."""

    type: Literal["reasoning"] = "reasoning"
    """Tells it from the other stream events."""
    text: str
    """The piece."""


class ToolCallDelta(Record):
    """A piece of a tool call; pieces with the same `index` belong together."""

    type: Literal["tool_call"] = "tool_call"
    """Tells it from the other stream events."""
    index: int
    """The call's place in the reply, from 0."""
    id: str = ""
    """The call's id, in its first piece."""
    name: str = ""
    """The tool's name, in its first piece."""
    arguments_delta: str = ""
    """More of the arguments' JSON text."""


class PartialOutput(Record):
    """The structured output as far as it has arrived; it is not validated."""

    type: Literal["partial_output"] = "partial_output"
    """Tells it from the other stream events."""
    value: Any
    """The JSON data so far."""


class StreamDone(Record):
    """The last item of a stream: the whole reply."""

    type: Literal["done"] = "done"
    """Tells it from the other stream events."""
    response: LLMResponse
    """The reply."""


StreamEvent = TextDelta | ReasoningDelta | ToolCallDelta | PartialOutput | StreamDone


@runtime_checkable
class LLMPort(Protocol):
    """A model. Its `provider` and `model` attributes, if it has them, name it in the ledger."""

    async def generate(self, request: LLMRequest, /) -> LLMResponse:
        """Return the model's reply.

        Args:
            request: What the model is asked.

        Raises:
            ModelError: The provider failed, or refused the request.
        """

    def stream(self, request: LLMRequest, /) -> AsyncIterator[StreamEvent]:
        """The reply in pieces, ending with `StreamDone`.

        Args:
            request: What the model is asked.
        """

    def cache_key_fields(self, request: LLMRequest, /) -> Mapping[str, Any]:
        """The port's own settings that change the reply, for the response cache's key.

        Args:
            request: What the model is asked.
        """
