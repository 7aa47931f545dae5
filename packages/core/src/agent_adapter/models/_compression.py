"""Handing a request to the compression policy that it carries."""

from __future__ import annotations

from collections.abc import AsyncIterator
from typing import Any

from agent_adapter._messages import LLMRequest, LLMResponse
from agent_adapter.errors import ConfigError, ToolUsageError

from ._port import LLMPort, StreamEvent
from ._streams import closing_stream


def compression_of(request: LLMRequest) -> Any:
    """The policy that `request` carries, or None. A port asks this first, so it checks both."""
    if not isinstance(request, LLMRequest):
        raise ToolUsageError(
            f"a model takes an LLMRequest, got {type(request).__name__}: "
            'write LLMRequest(messages=[Message(role="user", content=...)])'
        )
    if (policy := request.compression) is not None:
        _check(policy)
    return policy


async def generate_compressed(model: LLMPort, request: LLMRequest) -> LLMResponse:
    """The reply to a request that has a `compression`, which calls `model` back without one."""
    reply: LLMResponse = await compression_of(request).generate(model, request)
    return reply


async def stream_compressed(model: LLMPort, request: LLMRequest) -> AsyncIterator[StreamEvent]:
    """`generate_compressed` for a stream."""
    async with closing_stream(compression_of(request).stream(model, request)) as events:
        async for event in events:
            yield event


def _check(policy: object) -> None:
    methods = (getattr(policy, name, None) for name in ("generate", "stream"))
    if isinstance(policy, type) or not all(map(callable, methods)):
        raise ConfigError(
            f"compression must be a CompressionPolicy from agent_adapter.context, "
            f"got {type(policy).__name__}"
        )
