"""Compressing a list of messages, in any format."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeVar

from agent_adapter import Message, ToolContext
from agent_adapter.authoring import checks_types
from agent_adapter.runtime import LoopRunner

from . import _checks
from ._engine import CompressionReport
from ._formats._base import MessageFormat
from ._formats._lookup import FormatName
from ._policy import CompressionPolicy
from ._within import Pinned, compress_within

T = TypeVar("T")

# One loop for all sync calls, so that a summary model's connections stay open.
_runner = LoopRunner(name="agent_adapter-context")


@checks_types
async def compress(
    messages: Sequence[Message],
    policy: CompressionPolicy,
    *,
    model_max_tokens: int | None = None,
    force: bool = False,
    ctx: ToolContext | None = None,
) -> tuple[list[Message], CompressionReport]:
    """A conversation under `policy`, and what was done to it.

    Args:
        messages: The conversation; it is never changed.
        policy: When to start, how far to go and with which steps.
        model_max_tokens: The window, for a policy in percents that has none of its own.
        force: Shrink to the target even below the policy's threshold.
        ctx: The run that owns and pays for summaries; the current context by default.
    """
    limits = checked_policy(policy).limits(model_max_tokens)
    return await compress_within(messages, policy, limits, "messages", force=force, ctx=ctx)


async def compress_for(
    messages: Sequence[T],
    policy: CompressionPolicy,
    *,
    format: FormatName | str | MessageFormat[Any] = "auto",
    pinned: Pinned | None = None,
    model_max_tokens: int | None = None,
    ctx: ToolContext | None = None,
    force: bool = False,
) -> tuple[list[T], CompressionReport]:
    """`compress` for a provider's or a framework's messages; the result is in their format.

    Args:
        format: The messages' format; by default, it is recognised.
        pinned: Says which further messages must stay as they are.
    """
    limits = checked_policy(policy).limits(model_max_tokens)
    return await compress_within(
        messages, policy, limits, format, pinned=pinned, force=force, ctx=ctx
    )


def compress_for_sync(
    messages: Sequence[T],
    policy: CompressionPolicy,
    *,
    format: FormatName | str | MessageFormat[Any] = "auto",
    pinned: Pinned | None = None,
    model_max_tokens: int | None = None,
    ctx: ToolContext | None = None,
    force: bool = False,
) -> tuple[list[T], CompressionReport]:
    """`compress_for` from sync code; safe where an event loop is running.

    Args:
        messages: The conversation.
        policy: When and how to shorten the conversation.
        format: The messages' format; by default, it is recognised.
        pinned: Says which further messages must stay as they are.
        model_max_tokens: The model's context window, if the policy has none.
        ctx: The run and the caller.
        force: Whether to compress even below the threshold.
    """
    return _runner.run(
        lambda: compress_for(
            messages,
            policy,
            format=format,
            pinned=pinned,
            model_max_tokens=model_max_tokens,
            ctx=ctx,
            force=force,
        )
    )


@checks_types
class Compressor:
    """`compress_for` with its settings fixed and checked, for a framework's hook on each request.

    Args:
        policy: When and how to shorten the conversation.
        format: The name of the messages' format.
        pinned: Says which further messages must stay as they are.
        model_max_tokens: The model's context window, if the policy has none.
    """

    def __init__(
        self,
        policy: CompressionPolicy,
        format: str,
        pinned: Pinned | None = None,
        model_max_tokens: int | None = None,
    ) -> None:
        self._policy = checked_policy(policy)
        self._how: dict[str, Any] = {
            "format": format,
            "pinned": pinned,
            "model_max_tokens": model_max_tokens,
        }

    async def __call__(self, messages: Sequence[T]) -> list[T]:
        """The messages to send."""
        return (await compress_for(messages, self._policy, **self._how))[0]

    def sync(self, messages: Sequence[T]) -> list[T]:
        """The same, from sync code.

        Args:
            messages: The conversation.
        """
        return compress_for_sync(messages, self._policy, **self._how)[0]


def checked_policy(policy: CompressionPolicy) -> CompressionPolicy:
    return _checks.having("policy", policy, "limits", "a CompressionPolicy")
