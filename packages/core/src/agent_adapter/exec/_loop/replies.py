"""Streaming a reply to the host's callbacks."""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from agent_adapter.models._instrumented import cut_short
from agent_adapter.models._output import finalise_output
from agent_adapter.models._port import StreamDone, StreamEvent, TextDelta
from agent_adapter.models._streams import closing_stream

if TYPE_CHECKING:
    from agent_adapter._messages import LLMRequest, LLMResponse
    from agent_adapter.models import LLMPort

TextCallback = Callable[[str], Awaitable[object] | object]
EventCallback = Callable[[StreamEvent], Awaitable[object] | object]


async def streamed_reply(
    model: LLMPort,
    request: LLMRequest,
    on_text: TextCallback | None,
    on_event: EventCallback | None,
) -> LLMResponse:
    reply = None
    async with closing_stream(model.stream(request)) as stream:
        async for event in stream:
            if isinstance(event, TextDelta):
                told = on_text and on_text(event.text)
            else:
                told = on_event and on_event(event)
            if inspect.isawaitable(told):
                await told
            if isinstance(event, StreamDone):
                reply = event.response
    if reply is None:
        raise cut_short(model)
    return finalise_output(request, reply)
