"""The contexts of a run and of its calls."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from agent_adapter._checks import require_type
from agent_adapter._context import ToolContext
from agent_adapter._run_state import RunState
from agent_adapter._scope import Scope
from agent_adapter.errors import ToolUsageError
from agent_adapter.runtime._current import CURRENT
from agent_adapter.runtime._ids import new_run_id
from agent_adapter.tracing._sinks import joined_sink

from .._setup import Setup


@contextmanager
def in_run(
    setup: Setup, ctx: ToolContext | None, run_id: str | None = None
) -> Iterator[ToolContext]:
    """A context for one run, whose `RunState` stays the same inside the block.

    Args:
        setup: The executor's `setup`.
        ctx: The run and the caller.
        run_id: The run to join, in place of that of `ctx`.
    """
    outer = checked_context(ctx) or CURRENT.get() or ToolContext()
    if not outer.run_id:
        outer = replace(outer, run=RunState())
    run_id = run_id or outer.run_id or new_run_id()
    key = (outer.owner, run_id)
    run = setup.runs.enter(key, outer.run)
    try:
        yield child_context(setup, outer, run_id, outer.call_id, run, outer.scope)
    finally:
        setup.runs.leave(key)


def child_context(
    setup: Setup, outer: ToolContext, run_id: str, call_id: str, run: RunState, scope: Scope | None
) -> ToolContext:
    """`outer`'s caller with the executor's services; `outer`'s own services win."""
    return ToolContext(
        run_id,
        call_id,
        outer.state,
        outer.extras,
        outer.thread_id,
        setup.ledger if outer.ledger is None else outer.ledger,
        setup.cache if outer.cache is None else outer.cache,
        joined_sink(setup.hub, outer.sink),
        None,
        outer.user_id,
        principal=outer.principal,
        parent_call_id=outer.parent_call_id if outer.call_id in ("", call_id) else outer.call_id,
        run=run,
        store=outer.store if setup.state is None else setup.state,
        scope=scope,
    )


def checked_context(ctx: ToolContext | None) -> ToolContext | None:
    """Return `ctx` if it is a context or None.

    Args:
        ctx: What the user gave.

    Raises:
        ToolUsageError: It is something else.
    """
    if ctx is not None and not isinstance(ctx, ToolContext):
        got = type(ctx).__name__
        raise ToolUsageError(f"ctx must be a ToolContext, as executor.context() gives, got {got}")
    if ctx is not None and not type(ctx.run_id) is type(ctx.call_id) is type(ctx.user_id) is str:
        for name in ("run_id", "call_id", "user_id"):
            require_type(f"ctx.{name}", getattr(ctx, name), str)
    return ctx


def id_in(ctx: ToolContext) -> str:
    """Return the call id that the host put in `ctx`, or "" if it is a running tool's own id.

    Args:
        ctx: The run and the caller.
    """
    checked_context(ctx)
    return "" if ctx.scope is not None and ctx.call_id == ctx.scope.id else ctx.call_id
