"""A provider's side of compression."""

from __future__ import annotations

from collections.abc import AsyncIterator

from agent_adapter import LLMRequest, LLMResponse
from agent_adapter.authoring.models import closing_stream, compression_of
from agent_adapter.models import LLMPort, StreamEvent


async def generate_compressed(model: LLMPort, request: LLMRequest) -> LLMResponse:
    """The reply to a request that has a `compression`, which calls `model` back without one.

    Args:
        model: The port that got the request.
        request: What the model is asked.
    """
    reply: LLMResponse = await compression_of(request).generate(model, request)
    return reply


async def stream_compressed(model: LLMPort, request: LLMRequest) -> AsyncIterator[StreamEvent]:
    """`generate_compressed` for a stream.

    Args:
        model: The port that got the request.
        request: What the model is asked.
    """
    async with closing_stream(compression_of(request).stream(model, request)) as events:
        async for event in events:
            yield event
