"""Compressing an agent's memory on its way to the model."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from smolagents import ChatMessage  # type: ignore[import-untyped]

from agent_adapter import MissingDependency

from ._models import wrapped
from ._tools import TARGET

if TYPE_CHECKING:
    from agent_adapter.context import CompressionPolicy, Pinned


def smolagents_compressed_model(
    model: Any,
    policy: CompressionPolicy,
    *,
    pinned: Pinned | None = None,
    model_max_tokens: int | None = None,
) -> Any:
    """A copy of a model that is sent compressed messages; the agent's memory stays whole.

    Args:
        model: The smolagents model.
        policy: When and how to shorten the conversation.
        pinned: Says which further messages must stay as they are.
        model_max_tokens: The model's context window, if the policy has none.
    """
    try:
        from agent_adapter.context import Compressor
    except ImportError as error:
        raise MissingDependency.for_extra("context", "smolagents_compressed_model") from error
    compressor = Compressor(policy, TARGET, pinned, model_max_tokens)

    def generate(inner: Callable[..., Any], /, messages: Any, *args: Any, **kwargs: Any) -> Any:
        natives = [ChatMessage.from_dict(dict(m)) if isinstance(m, dict) else m for m in messages]
        return inner(compressor.sync(natives), *args, **kwargs)

    return wrapped(model, generate, generate)
