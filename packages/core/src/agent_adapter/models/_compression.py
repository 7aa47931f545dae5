"""Handing a request to the compression policy that it carries."""

from __future__ import annotations

from collections.abc import AsyncIterator

from agent_adapter._messages import LLMRequest, LLMResponse
from agent_adapter.errors import ConfigError

from ._port import LLMPort, StreamEvent
from ._streams import closing_stream


async def generate_compressed(model: LLMPort, request: LLMRequest) -> LLMResponse:
    """The reply to a request that has a `compression`, which calls `model` back without one."""
    _check(request.compression)
    reply: LLMResponse = await request.compression.generate(model, request)
    return reply


async def stream_compressed(model: LLMPort, request: LLMRequest) -> AsyncIterator[StreamEvent]:
    """`generate_compressed` for a stream."""
    _check(request.compression)
    async with closing_stream(request.compression.stream(model, request)) as events:
        async for event in events:
            yield event


def _check(policy: object) -> None:
    methods = (getattr(policy, name, None) for name in ("generate", "stream"))
    if isinstance(policy, type) or not all(map(callable, methods)):
        raise ConfigError(
            f"compression must be a CompressionPolicy from agent_adapter.context, "
            f"got {type(policy).__name__}"
        )
