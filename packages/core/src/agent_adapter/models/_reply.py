"""Building a reply, and replaying a whole one as a stream."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from agent_adapter._calls import ToolCall
from agent_adapter._encoding import to_text
from agent_adapter._messages import (
    FinishReason,
    LLMRequest,
    LLMResponse,
    Message,
    ProviderRaw,
    Usage,
)
from agent_adapter._record import unvalidated

from ._endings import with_calls_held
from ._port import PartialOutput, StreamDone, StreamEvent, TextDelta, ToolCallDelta

_MESSAGE = dict(Message(role="assistant"))
_RESPONSE = dict(LLMResponse(provider="", model="", message=Message(role="assistant")))


def make_response(
    *,
    provider: str,
    model: str,
    text: str = "",
    tool_calls: Iterable[ToolCall] = (),
    usage: Usage | None = None,
    finish_reason: FinishReason = "stop",
    raw_finish_reason: str = "",
    id: str = "",
    raw: ProviderRaw | None = None,
) -> LLMResponse:
    """A reply with its history message. The arguments are trusted, not validated.

    With tool calls, a `finish_reason` of `stop` becomes `tool_calls`; any other reason makes
    them `malformed`.

    Args:
        provider: The provider's name, such as "openai".
        model: The model's name.
        text: The reply's text.
        tool_calls: The calls that it asks for.
        usage: The tokens that the provider bills.
        finish_reason: Why the reply ended.
        raw_finish_reason: That reason in the provider's own words.
        id: The provider's id for the reply.
        raw: The provider's own blocks, which it needs back in the next request.
    """
    calls = tuple(tool_calls)
    message = _MESSAGE.copy()
    message["content"], message["tool_calls"], message["raw"] = text, calls, raw
    reply = _RESPONSE.copy()
    reply["provider"], reply["model"], reply["id"] = provider, model, id
    reply["text"], reply["tool_calls"], reply["message"] = (
        text,
        calls,
        unvalidated(Message, message),
    )
    reply["finish_reason"] = "tool_calls" if calls and finish_reason == "stop" else finish_reason
    reply["raw_finish_reason"] = raw_finish_reason
    if usage is not None:
        reply["usage"] = usage
    response = unvalidated(LLMResponse, reply)
    return response if finish_reason == "stop" else with_calls_held(response)


def response_events(request: LLMRequest, response: LLMResponse) -> Iterator[StreamEvent]:
    """The stream of a reply that is already whole.

    Args:
        request: What the model is asked.
        response: The model's reply.
    """
    if response.text:
        yield TextDelta(text=response.text)
    for index, call in enumerate(response.tool_calls):
        arguments = to_text(call.arguments)
        yield ToolCallDelta(index=index, id=call.id, name=call.name, arguments_delta=arguments)
    if request.output_schema is not None and response.parsed is not None:
        yield PartialOutput(value=response.parsed)
    yield StreamDone(response=response)
