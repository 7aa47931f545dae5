"""Compressing a graph's messages on their way to the model."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from langchain_core.messages import BaseMessage, convert_to_messages

from agent_adapter import MissingDependency

from ._execution import TARGET

if TYPE_CHECKING:
    from agent_adapter.context import CompressionPolicy, Pinned


class LangGraphCompressor:
    """Gives a shorter list of messages for the model, and leaves the graph's state as it is.

    Args:
        policy: When and how to shorten the conversation.
        pinned: Says which further messages must stay as they are.
        model_max_tokens: The model's context window, if the policy has none.
    """

    def __init__(
        self,
        policy: CompressionPolicy,
        *,
        pinned: Pinned | None = None,
        model_max_tokens: int | None = None,
    ) -> None:
        try:
            from agent_adapter.context import Compressor
        except ImportError as error:
            raise MissingDependency.for_extra("context", "LangGraphCompressor") from error
        self._compressor = Compressor(policy, TARGET, pinned, model_max_tokens)

    async def __call__(self, messages: Iterable[Any]) -> list[BaseMessage]:
        """The messages to send."""
        return await self._compressor(convert_to_messages(messages))

    def sync(self, messages: Iterable[Any]) -> list[BaseMessage]:
        """The same, for a sync node.

        Args:
            messages: The messages in the graph's state.
        """
        return self._compressor.sync(convert_to_messages(messages))


def langgraph_compressor(
    policy: CompressionPolicy, *, pinned: Pinned | None = None, model_max_tokens: int | None = None
) -> LangGraphCompressor:
    """In a node: `await compressor(state["messages"])`, or `compressor.sync(...)`.

    Args:
        policy: When and how to shorten the conversation.
        pinned: Says which further messages must stay as they are.
        model_max_tokens: The model's context window, if the policy has none.
    """
    return LangGraphCompressor(policy, pinned=pinned, model_max_tokens=model_max_tokens)
