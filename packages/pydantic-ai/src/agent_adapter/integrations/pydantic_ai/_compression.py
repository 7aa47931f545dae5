"""Compressing a Pydantic AI agent's history."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from pydantic_ai import ModelMessage

from agent_adapter import MissingDependency

from ._tools import TARGET

if TYPE_CHECKING:
    from agent_adapter.context import CompressionPolicy, Pinned


def pydantic_ai_history_processor(
    policy: CompressionPolicy, *, pinned: Pinned | None = None, model_max_tokens: int | None = None
) -> Callable[[list[ModelMessage]], Awaitable[list[ModelMessage]]]:
    """For `Agent(capabilities=[ProcessHistory(...)])`: compresses the history before each call.

    Args:
        policy: When and how to shorten the conversation.
        pinned: Says which further messages must stay as they are.
        model_max_tokens: The model's context window, if the policy has none.
    """
    try:
        from agent_adapter.context import Compressor
    except ImportError as error:
        raise MissingDependency.for_extra("context", "pydantic_ai_history_processor") from error
    compressor = Compressor(policy, TARGET, pinned, model_max_tokens)

    async def process(messages: list[ModelMessage]) -> list[ModelMessage]:
        return await compressor(messages)

    return process
