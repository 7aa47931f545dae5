"""Running several calls in one run, with one outcome for each."""

from __future__ import annotations

import asyncio
import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

from agent_adapter._calls import ToolCall
from agent_adapter._context import ToolContext
from agent_adapter._logs import log_failure
from agent_adapter._results import ToolResult
from agent_adapter._tools._registry import Registry
from agent_adapter.errors import ApprovalPending, ToolArgsInvalid, ToolCancelled, ToolUsageError

from .._call.call import Ask, Watch
from .._call.path import perform
from .._runs.standing import snapshot
from .._setup import Setup
from .tasks import OnError, checked_options, run_all

_log = logging.getLogger("agent_adapter.exec.pipeline")


def ask_for(call: ToolCall, registry: Registry | None = None) -> Ask:
    if not isinstance(call, ToolCall):
        got = type(call).__name__
        raise ToolUsageError(f"expected a ToolCall(name=..., arguments=...), got {got}")
    ask = Ask(call.name, call.arguments, call.id, None, registry, True)
    if call.malformed:
        problem = {"field": "", "message": call.malformed}
        ask.refusal = ToolArgsInvalid(tool=call.name, errors=[problem])
    return ask


def asks_for(setup: Setup, calls: Iterable[ToolCall]) -> list[Ask]:
    asks = [ask_for(call) for call in calls]
    if setup.deferred is not None:
        from agent_adapter._encoding import to_text

        seen: Counter[tuple[str, str]] = Counter()
        for ask in asks:
            if not ask.id:
                # Identical calls in one batch are separate, and each needs a decision.
                ask.twin = seen[key := (ask.name, to_text(ask.arguments))]
                seen[key] += 1
    return asks


async def run_batch(
    setup: Setup,
    asks: Sequence[Ask],
    ctx: ToolContext,
    concurrency: int | None = None,
    on_error: OnError = "collect",
) -> list[ToolResult]:
    """Run the calls at once; a framework's control flow is raised after the others have ended."""

    def failed(task: asyncio.Task[ToolResult]) -> bool:
        return task.cancelled() or bool(task.exception()) or task.result().status == "error"

    watches = [Watch() for _ in asks]
    for ask, watch in zip(asks, watches, strict=True):
        ask.watch = watch
    tasks = await run_all(
        [partial(perform, setup, ask, ctx) for ask in asks],
        checked_options(concurrency, on_error),
        stop_after=failed if on_error == "fail_fast" else None,
        # Cancelling an approved call that has begun would only leave it in doubt.
        spare=lambda index: watches[index].is_approved,
    )
    results = []
    for index, ask in enumerate(asks):
        if index < len(tasks) and not tasks[index].cancelled():
            results.append(tasks[index].result())
        else:
            reason = "another call of the batch failed"
            results.append(watches[index].result or await skip(setup, ask, ctx, reason))
    return results


async def skip(setup: Setup, ask: Ask, ctx: ToolContext, reason: str) -> ToolResult:
    """The outcome of a call that is not going to run."""
    refusal = ToolCancelled(f"tool {ask.name!r} was not run: {reason}", tool=ask.name)
    return await perform(setup, replace(ask, refusal=refusal), ctx)


async def note_run_state(setup: Setup, ctx: ToolContext, results: Iterable[ToolResult]) -> None:
    """Tell parked requests what their siblings did, if no shared store has the run's state."""
    if setup.deferred is None or setup.state is not None:
        return
    from .._runs.callers import RUN_NOTE

    for result in results:
        if isinstance(result.exception, ApprovalPending):
            for request in result.exception.requests:
                try:
                    notes = {RUN_NOTE: snapshot(ctx.run)}
                    await setup.deferred.store.annotate(request.approval_id, notes)
                except Exception as error:  # raising would lose the siblings' results
                    log_failure(_log, f"updating approval {request.approval_id}", error)
