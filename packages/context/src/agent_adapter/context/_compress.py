"""Compressing a list of messages, in any format."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

from agent_adapter import Message, ToolContext
from agent_adapter.errors import ConfigError
from agent_adapter.runtime import LoopRunner

from . import _checks
from ._engine import CompressionReport, run_steps
from ._formats._base import MessageFormat
from ._formats._lookup import FormatName, format_for
from ._formats._reading import Reading

if TYPE_CHECKING:
    from ._policy import CompressionLimits, CompressionPolicy

T = TypeVar("T")
Pinned = Callable[[Any], bool] | Collection[int]
"""The messages to keep: a test of a native message, or positions in the list."""

# One loop for all sync calls, so that a summary model's connections stay open.
_runner = LoopRunner(name="agent_adapter-context")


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
    """`compress` for a provider's or a framework's messages; the result is in their format."""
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
    """`compress_for` from sync code; safe where an event loop is running."""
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


async def compress_within(
    messages: Sequence[T],
    policy: CompressionPolicy,
    limits: CompressionLimits,
    format: str | MessageFormat[Any],
    *,
    pinned: Pinned | None = None,
    force: bool = False,
    ctx: ToolContext | None = None,
    other_tokens: int = 0,
) -> tuple[list[T], CompressionReport]:
    natives = _checks.listed(messages)
    reading = Reading(natives, format_for(natives, format))
    traced, report = await run_steps(
        reading.messages,
        policy,
        limits,
        force=force,
        ctx=ctx,
        other_tokens=other_tokens,
        pinned=reading.kept(_positions(natives, pinned)),
        joined=reading.joined,
    )
    result = natives if traced is None else reading.rebuilt(traced)
    return result, replace(report, messages_before=len(natives), messages_after=len(result))


def checked_policy(policy: CompressionPolicy) -> CompressionPolicy:
    return _checks.having("policy", policy, "limits", "a CompressionPolicy")


def _positions(natives: list[Any], pinned: Pinned | None) -> set[int]:
    if pinned is None:
        return set()
    if callable(pinned):
        return {index for index, native in enumerate(natives) if pinned(native)}
    if not isinstance(pinned, Collection) or any(type(index) is not int for index in pinned):
        raise ConfigError("pinned must be a function of a message, or a list of positions")
    # A position past the end is one that a growing conversation has not reached yet.
    return {index + len(natives) if index < 0 else index for index in pinned}
