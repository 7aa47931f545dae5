"""Tools for a model that only completes text."""

from __future__ import annotations

from collections.abc import AsyncIterator, Mapping
from typing import Any

from agent_adapter import LLMRequest, LLMResponse, Message
from agent_adapter.authoring import checks_types, require_count
from agent_adapter.authoring.models import (
    closing_stream,
    compression_of,
    cut_short,
    is_billed,
    is_finished,
    response_events,
    rewritten,
    without_thinking,
)
from agent_adapter.errors import ModelOutputInvalid
from agent_adapter.models import (
    LLMPort,
    ReasoningDelta,
    StreamDone,
    StreamEvent,
    TextDelta,
    finalise_output,
)
from agent_adapter.models.base import LeadingThought, without_leading_thought
from agent_adapter.models.base._compressed import compresses_first, generate_compressed
from agent_adapter.models.base._unicode import well_formed_reply

from ._text_calls import OPEN, UnreadableCall, read_calls, settled_length
from ._text_prompt import as_text_request, call_forms
from ._wrapping import Wrapper, bill_discarded


@checks_types
class TextToolModel(Wrapper):
    """Writes tools and output schemas into the prompt, and reads calls out of the reply.

    Args:
        model: A model that takes and gives only text.
        max_repairs: How often a reply that cannot be read goes back to the model with its fault.
            After that, the call raises `ModelOutputInvalid`.
    """

    def __init__(self, model: LLMPort, *, max_repairs: int = 2) -> None:
        super().__init__(model)
        self._max_repairs = require_count("max_repairs", max_repairs, minimum=0)

    async def generate(self, request: LLMRequest, /) -> LLMResponse:
        """The reply, with its calls in `tool_calls`."""
        if compression_of(request) is not None:
            return await generate_compressed(self, request)
        asked = as_text_request(request)
        return await self._repaired(request, asked, await self.models[0].generate(asked))

    @compresses_first
    async def stream(self, request: LLMRequest, /) -> AsyncIterator[StreamEvent]:
        """Plain text as it is written; calls, and structured output, once they have been read."""
        asked, first = as_text_request(request), None
        is_live = request.output_schema is None and request.tool_choice in ("auto", "none")
        shown: list[str] = []
        held, thought = "", LeadingThought()
        async with closing_stream(self.models[0].stream(asked)) as events:
            async for event in events:
                if isinstance(event, StreamDone):
                    first = event.response
                elif isinstance(event, ReasoningDelta):
                    yield event
                elif is_live and isinstance(event, TextDelta):
                    reasoning, answer = thought.split(event.text)
                    if reasoning:
                        yield ReasoningDelta(text=reasoning)
                    held += answer
                    size = settled_length(held, is_start=not shown) if request.tools else len(held)
                    if size:
                        shown.append(held[:size])
                        held = held[size:]
                        yield TextDelta(text=shown[-1])
                    is_live = OPEN not in held
        if first is None:
            raise cut_short(self.models[0])
        reply, said = await self._repaired(request, asked, first), "".join(shown)
        if not reply.text.startswith(said):  # a repair cannot take back what has been shown
            text = f"{said}\n{reply.text}".rstrip()
            message = reply.message.copy_with(content=text)
            reply = rewritten(reply, reply.copy_with(text=text, message=message))
        *rest, _ = response_events(request, reply.copy_with(text=reply.text[len(said) :]))
        for event in (*rest, StreamDone(response=reply)):
            yield event

    def cache_key_fields(self, request: LLMRequest, /) -> Mapping[str, Any]:
        """Those of the wrapped model, marked so that its native replies are kept apart."""
        return {"text_tools": dict(super().cache_key_fields(request))}

    async def _repaired(
        self, request: LLMRequest, asked: LLMRequest, reply: LLMResponse
    ) -> LLMResponse:
        repairs = 0
        while True:
            try:
                return rewritten(reply, _read(request, reply))
            except UnreadableCall as error:
                fault, advice = str(error), f"Write the call in this form:\n{call_forms(request)}"
            except ModelOutputInvalid as error:
                fault, advice = str(error), "Reply with the corrected JSON alone."
            # A repair would be cut off at the same limit.
            if (is_cut := reply.finish_reason == "length") or repairs == self._max_repairs:
                raise ModelOutputInvalid(
                    f"model {reply.model!r} gave no usable reply in {repairs + 1} tries: {fault}"
                    + ("; it reached max_output_tokens" if is_cut else ""),
                    provider=reply.provider,
                    model=reply.model,
                    usage=None if reply.cached or is_billed(reply) else reply.usage,
                )
            repairs += 1
            bill_discarded(reply)
            told = Message(role="user", content=f"Your reply cannot be used: {fault}. {advice}")
            asked = asked.copy_with(messages=(*asked.messages, reply.message, told))
            read = finalise_output(asked, reply).message.untrusted
            reply = await self.models[0].generate(asked)
            marks = tuple(sorted({*read, *reply.message.untrusted}))
            if read:  # the repair is written from what the first attempt found
                message = reply.message.copy_with(untrusted=marks)
                reply = rewritten(reply, reply.copy_with(message=message))


def _read(request: LLMRequest, reply: LLMResponse) -> LLMResponse:
    choice, whole = request.tool_choice, reply.text
    if (answer := without_leading_thought(whole)) != whole:
        thought = whole.partition("</think>")[0].lstrip().removeprefix("<think>")
        message = reply.message.copy_with(content=answer)
        reply = reply.copy_with(text=answer, message=message, reasoning=reply.reasoning or thought)
    if not request.tools or choice == "none" or reply.finish_reason == "content_filter":
        return finalise_output(request, reply)
    names = [tool.name for tool in request.tools]
    text, calls = read_calls(without_thinking(whole), names)
    if choice == "required" and not calls:
        raise UnreadableCall(f"it must call one of the tools {', '.join(names)}")
    if choice not in ("auto", "required") and {call.name for call in calls} != {choice}:
        raise UnreadableCall(f"it must call the tool {choice}")
    if not calls:
        return finalise_output(request, reply)
    if request.parallel_tool_calls is False and len(calls) > 1:
        raise UnreadableCall("it must make only one call")
    read = reply.copy_with(
        text=text,
        tool_calls=tuple(calls),
        message=reply.message.copy_with(content=text, tool_calls=tuple(calls), raw=None),
        finish_reason="tool_calls" if is_finished(reply) else reply.finish_reason,
    )
    return finalise_output(request, well_formed_reply(read))
