"""Running several calls in one run, with one outcome for each."""

from __future__ import annotations

import asyncio
import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from agent_adapter._calls import ToolCall, ToolResult
from agent_adapter._context import ToolContext
from agent_adapter._logs import log_failure
from agent_adapter._run_state import RunState
from agent_adapter.errors import ApprovalPending, ToolArgsInvalid, ToolCancelled, ToolUsageError
from agent_adapter.runtime._current import CURRENT
from agent_adapter.runtime._ids import new_id

from . import _pipeline
from ._call import Call, checked_context, child_context
from ._tasks import OnError, checked_options, run_all

if TYPE_CHECKING:
    from agent_adapter._tools._registry import Registry

    from ._setup import Setup

_log = logging.getLogger("agent_adapter.exec.pipeline")


@contextmanager
def in_run(
    setup: Setup, ctx: ToolContext | None, run_id: str | None = None
) -> Iterator[ToolContext]:
    """A context for one run, whose state cannot be evicted inside the block."""
    outer = checked_context(ctx) or CURRENT.get() or ToolContext()
    if not outer.run_id:
        outer = replace(outer, run=RunState())
    run_id = run_id or outer.run_id or new_id("run_")
    key = (outer.owner, run_id)
    inner = child_context(setup, outer, run_id, outer.call_id, setup.runs.enter(key, outer.run))
    inner._call, inner._issued_id, inner._bridge = outer._call, outer._issued_id, outer._bridge
    try:
        yield inner
    finally:
        setup.runs.leave(key)


def call_for(setup: Setup, request: ToolCall, registry: Registry | None = None) -> Call:
    if not isinstance(request, ToolCall):
        got = type(request).__name__
        raise ToolUsageError(f"expected a ToolCall(name=..., arguments=...), got {got}")
    call = Call(setup, request.name, request.arguments, request.id)
    call.registry = registry
    if request.malformed:
        problem = {"field": "", "message": request.malformed}
        call.refusal = ToolArgsInvalid(tool=request.name, errors=[problem])
    return call


def calls_for(setup: Setup, requests: Iterable[ToolCall]) -> list[Call]:
    calls = [call_for(setup, request) for request in requests]
    if setup.deferred is not None:
        from agent_adapter._encoding import to_text

        seen: Counter[tuple[str, str]] = Counter()
        for call in calls:
            if not call.id:
                # Identical calls in one batch are separate, and each needs a decision.
                call.twin = seen[key := (call.name, to_text(call.arguments))]
                seen[key] += 1
    return calls


async def run_batch(
    calls: Sequence[Call],
    ctx: ToolContext,
    concurrency: int | None = None,
    on_error: OnError = "collect",
) -> list[ToolResult]:
    """Run `calls` at once; a framework's control flow is raised after the others have ended."""

    def failed(task: asyncio.Task[ToolResult]) -> bool:
        return task.cancelled() or bool(task.exception()) or task.result().status == "error"

    tasks = await run_all(
        [partial(_pipeline.run, call, ctx) for call in calls],
        checked_options(concurrency, on_error),
        stop_after=failed if on_error == "fail_fast" else None,
        # Cancelling an approved call that has begun would only leave it in doubt.
        spare=lambda index: calls[index].decision is not None,
    )
    results = []
    for index, call in enumerate(calls):
        if index < len(tasks) and not tasks[index].cancelled():
            results.append(tasks[index].result())
        else:
            reason = "another call of the batch failed"
            results.append(call.result or await skip(call, ctx, reason))
    return results


async def skip(call: Call, ctx: ToolContext, reason: str) -> ToolResult:
    """The outcome of a call that is not going to run."""
    call.refusal = ToolCancelled(f"tool {call.name!r} was not run: {reason}", tool=call.name)
    return await _pipeline.run(call, ctx)


async def note_run_state(setup: Setup, ctx: ToolContext, results: Iterable[ToolResult]) -> None:
    """Bring parked requests up to date with what their siblings did after they parked."""
    if setup.deferred is None:
        return
    from ._callers import RUN_NOTE, snapshot

    for result in results:
        if isinstance(result.exception, ApprovalPending):
            for request in result.exception.requests:
                try:
                    notes = {RUN_NOTE: snapshot(ctx.run)}
                    await setup.deferred.store.annotate(request.approval_id, notes)
                except Exception as error:  # raising would lose the siblings' results
                    log_failure(_log, f"updating approval {request.approval_id}", error)
