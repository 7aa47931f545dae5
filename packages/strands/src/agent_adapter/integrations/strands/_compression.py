"""Compressing what a Strands agent sends."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from strands.middleware import InvokeModelContext

from agent_adapter import MissingDependency

from ._tools import TARGET

if TYPE_CHECKING:
    from agent_adapter.context import CompressionPolicy, Pinned


def strands_compress_middleware(
    policy: CompressionPolicy, *, pinned: Pinned | None = None, model_max_tokens: int | None = None
) -> Callable[[InvokeModelContext], Awaitable[InvokeModelContext]]:
    """For `agent.add_middleware(InvokeModelStage.Input, ...)`; `agent.messages` stays whole.

    Args:
        policy: When and how to shorten the conversation.
        pinned: Says which further messages must stay as they are.
        model_max_tokens: The model's context window, if the policy has none.
    """
    try:
        from agent_adapter.context import Compressor
    except ImportError as error:
        raise MissingDependency.for_extra("context", "strands_compress_middleware") from error
    compressor = Compressor(policy, TARGET, pinned, model_max_tokens)

    async def compress(context: InvokeModelContext) -> InvokeModelContext:
        return replace(context, messages=await compressor(context.messages))

    return compress
