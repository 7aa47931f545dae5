"""The context that calls use when they are given none."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from agent_adapter._context import ToolContext

CURRENT: ContextVar[ToolContext | None] = ContextVar("agent_adapter.context", default=None)


def current_context() -> ToolContext | None:
    """The context of the innermost `use_context` block or running tool, or None."""
    return CURRENT.get()


@contextmanager
def use_context(ctx: ToolContext) -> Iterator[ToolContext]:
    """Make `ctx` current inside the block, and in the tasks that start there.

    Args:
        ctx: The run and the caller.
    """
    token = CURRENT.set(ctx)
    try:
        yield ctx
    finally:
        CURRENT.reset(token)
