"""What follows from the way that a reply ended."""

from __future__ import annotations

from agent_adapter._messages import LLMResponse
from agent_adapter.errors import ModelContentFiltered, ModelError, ModelOutputInvalid

_NOT_RUN = "the reply was cut off, so none of its calls ran; make the call again"


def is_finished(reply: LLMResponse) -> bool:
    """Whether the model ended its reply itself.

    Args:
        reply: The model's reply.
    """
    return reply.finish_reason in ("stop", "tool_calls")


def can_go_on(reply: LLMResponse) -> bool:
    """Whether the model is asked again: it paused, or can make cut-off calls in smaller pieces.

    Args:
        reply: The model's reply.
    """
    is_paused = reply.raw_finish_reason in ("pause_turn", "compaction")
    return is_paused or (reply.finish_reason == "length" and bool(reply.tool_calls))


def with_calls_held(reply: LLMResponse) -> LLMResponse:
    """`reply`, with its calls `malformed` if it is unfinished: they may be half of a plan."""
    if is_finished(reply) or all(call.malformed for call in reply.tool_calls):
        return reply
    calls = tuple(call.copy_with(malformed=call.malformed or _NOT_RUN) for call in reply.tool_calls)
    return reply.copy_with(tool_calls=calls, message=reply.message.copy_with(tool_calls=calls))


def unfinished_error(reply: LLMResponse) -> ModelError:
    """The error for an unfinished reply, which it holds in `reply`."""
    kind: type[ModelError] = ModelOutputInvalid
    why = f"it ended with {reply.raw_finish_reason or reply.finish_reason!r}"
    if reply.finish_reason == "content_filter":
        kind, why = ModelContentFiltered, "the provider's content filter stopped it"
    elif reply.finish_reason == "length":
        why = "it was cut off at the token limit; raise max_output_tokens or shorten the history"
    message = f"model {reply.model!r} did not finish its reply: {why}"
    error = kind(message, provider=reply.provider, model=reply.model, usage=reply.usage)
    vars(error).update(reply=reply)
    return error
