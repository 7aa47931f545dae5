"""Compressing an AutoGen agent's history."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from autogen_core.model_context import ChatCompletionContext
from autogen_core.models import LLMMessage

from agent_adapter import MissingDependency
from agent_adapter.authoring import checks_types

from ._tools import TARGET

if TYPE_CHECKING:
    from agent_adapter.context import CompressionPolicy, Pinned


@checks_types
def autogen_model_context(
    policy: CompressionPolicy,
    *,
    initial_messages: Sequence[LLMMessage] | None = None,
    pinned: Pinned | None = None,
    model_max_tokens: int | None = None,
) -> ChatCompletionContext:
    """For `AssistantAgent(model_context=...)`: it saves the whole history and sends less.

    Args:
        policy: When and how to shorten the conversation.
        initial_messages: The conversation to start with.
        pinned: Says which further messages must stay as they are.
        model_max_tokens: The model's context window, if the policy has none.
    """
    try:
        from agent_adapter.context import Compressor
    except ImportError as error:
        raise MissingDependency.for_extra("context", "autogen_model_context") from error
    compressor = Compressor(policy, TARGET, pinned, model_max_tokens)

    class CompressingContext(ChatCompletionContext):
        async def get_messages(self) -> list[LLMMessage]:
            return await compressor(self._messages)

    return CompressingContext(list(initial_messages or ()))
