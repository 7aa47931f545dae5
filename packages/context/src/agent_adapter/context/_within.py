"""Compressing messages of any format to given limits."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from agent_adapter import ToolContext
from agent_adapter.errors import ConfigError

from . import _checks
from ._engine import CompressionReport, run_steps
from ._formats._base import MessageFormat
from ._formats._lookup import format_for
from ._formats._reading import Reading
from ._plan import CompressionLimits, Plan

T = TypeVar("T")
Pinned = Callable[[Any], bool] | Collection[int]
"""The messages to keep: a test of a native message, or positions in the list."""


async def compress_within(
    messages: Sequence[T],
    policy: Plan,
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


def _positions(natives: list[Any], pinned: Pinned | None) -> set[int]:
    if pinned is None:
        return set()
    if callable(pinned):
        return {index for index, native in enumerate(natives) if pinned(native)}
    if not isinstance(pinned, Collection) or any(type(index) is not int for index in pinned):
        raise ConfigError("pinned must be a function of a message, or a list of positions")
    # A position past the end is one that a growing conversation has not reached yet.
    return {index + len(natives) if index < 0 else index for index in pinned}
