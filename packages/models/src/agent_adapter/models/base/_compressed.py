"""A provider's side of compression."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable
from functools import wraps
from typing import TypeVar

from agent_adapter import LLMRequest, LLMResponse
from agent_adapter.authoring.models import compression_of
from agent_adapter.models import LLMPort, StreamEvent

M = TypeVar("M")
_Stream = Callable[[M, LLMRequest], AsyncIterator[StreamEvent]]


async def generate_compressed(model: LLMPort, request: LLMRequest) -> LLMResponse:
    """The reply to a request that has a `compression`, which calls `model` back without one.

    Args:
        model: The port that got the request.
        request: What the model is asked.
    """
    reply: LLMResponse = await compression_of(request).generate(model, request)
    return reply


def compresses_first(stream: _Stream[M]) -> _Stream[M]:
    """Have a port's `stream` method hand a request that has a `compression` to that policy.

    Args:
        stream: The method, which then gets only requests without one.
    """

    @wraps(stream)
    def compressing(model: M, request: LLMRequest, /) -> AsyncIterator[StreamEvent]:
        policy = compression_of(request)
        return stream(model, request) if policy is None else policy.stream(model, request)

    return compressing
