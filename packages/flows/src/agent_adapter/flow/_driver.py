"""Taking a run from a position to its end or its next pause, saving it as it goes."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

from agent_adapter.approval import ApprovalDecision
from agent_adapter.authoring.calls import Bridge, caller_of, carrying, in_run, restore, snapshot
from agent_adapter.authoring.reviews import parking_for
from agent_adapter.authoring.runners import is_heard
from agent_adapter.errors import ApprovalAlreadyDecided, ApprovalPending
from agent_adapter.runtime import new_id
from agent_adapter.state import failing_closed
from agent_adapter.tracing import EventType, emit, make_event

from ._position import FlowCheckpoint, FlowResult, FlowStatus, Position
from ._run import Denied, Rules, Run
from ._supersteps import superstep

if TYPE_CHECKING:
    from agent_adapter import ToolContext
    from agent_adapter.approval import ApprovalPort, ApprovalRequest
    from agent_adapter.authoring.runners import Journal

    from ._graph import FlowGraph
    from ._saving import StepWriter


@dataclass(slots=True)
class Start:
    """A run that is about to go on, however it was reached."""

    graph: FlowGraph
    at: Position
    ctx: ToolContext
    nonce: str
    journal: Journal
    writer: StepWriter | None = None
    decisions: dict[str, ApprovalDecision] = field(default_factory=dict)
    counts: dict[str, Any] | None = None
    is_nested: bool = False
    """It runs inside a step of another run, whose journal keeps it, like a sub-flow."""


async def drive(
    rules: Rules, start: Start, port: ApprovalPort | None, *, one_step: bool = False
) -> FlowResult[Any]:
    graph, log = start.graph, None if start.is_nested else start.journal.log
    with in_run(rules.executor.setup, start.ctx) as ctx:
        # The port is also for the calls that a node's own code makes.
        bridge = None if port is None else Bridge(port, has_own_id=True)
        ctx.scope = carrying(ctx.scope, ctx.run_id, journal=start.journal, bridge=bridge)
        restore(ctx.run, start.counts)
        run, status = Run(rules, ctx, start.journal, start.nonce, start.decisions), "failed"
        if is_heard(ctx.sink):
            shape: dict[str, Any] = {"steps": start.at.steps, "graph": graph.outline}
            emit(ctx.sink, make_event(EventType.FLOW_START, ctx, flow=graph.name, **shape))
        try:
            steps = (
                partial(_nested, run, start)
                if start.is_nested
                else partial(_steps, run, start, one_step)
            )
            if log is None:
                result = await steps()
            else:
                async with log.held(ctx.run):
                    with parking_for(f"run:{log.head.name}", ctx.run_id):
                        result = await steps()
            status = result.status
            return result
        except Exception as error:
            vars(error).update(run_id=ctx.run_id)
            raise
        finally:
            ended: dict[str, Any] = {"flow": graph.name, "status": status, "steps": start.at.steps}
            emit(ctx.sink, make_event(EventType.FLOW_FINISH, ctx, **ended))


async def _steps(run: Run, start: Start, one_step: bool) -> FlowResult[Any]:
    journal, log, writer = run.journal, run.journal.log, start.writer
    try:
        while start.at.frontier:
            at, *_ = await superstep(run, start.graph, start.at, run.ctx, run.nonce)
            journal.require_all_reached(run.ctx)
            journal.end_step(writer.entry(at) if writer else None)
            start.at = at
            if one_step:
                break
            if log is not None and at.frontier:
                await log.flush()
    except ApprovalPending as pending:
        return await _stop(run, start, "paused", waiting=pending.requests)
    except Denied as denied:
        await _deny_open_requests(run)
        return await _stop(run, start, "denied", denied_at=str(denied))
    return await _stop(run, start, "running" if start.at.frontier else "done")


async def _nested(run: Run, start: Start) -> FlowResult[Any]:
    try:
        while start.at.frontier:
            start.at, *_ = await superstep(
                run, start.graph, start.at, run.ctx, run.nonce, is_inner=True
            )
    except Denied as denied:
        return result_at(start.graph, start.at, "denied", run.ctx.run_id, {}, (), str(denied))
    return result_at(start.graph, start.at, "done", run.ctx.run_id, {})


async def _deny_open_requests(run: Run) -> None:
    """Nothing is left to use them, so they must not stay in a reviewer's inbox."""
    if (port := run.rules.executor.setup.deferred) is None:
        return
    denial = ApprovalDecision(approved=False, reason="its flow was denied at another node")
    with failing_closed("the approval store"):
        for record in await port.store.list("pending", run_id=run.ctx.run_id, owner=run.ctx.owner):
            places = (record.request.call_id, record.request.caller.parent_call_id)
            if any(place.startswith(f"{run.nonce}/") for place in places):
                with suppress(ApprovalAlreadyDecided):
                    await port.store.decide(record.approval_id, denial)


async def _stop(
    run: Run,
    start: Start,
    status: FlowStatus,
    *,
    waiting: tuple[ApprovalRequest, ...] = (),
    denied_at: str | None = None,
) -> FlowResult[Any]:
    log, ctx, data = run.journal.log, run.ctx, dict[str, Any]()
    if log is not None:
        if waiting or denied_at:
            log.add(
                {"waiting": [r.model_dump(mode="json") for r in waiting], "denied_at": denied_at}
            )
        await log.flush(status, (request.approval_id for request in waiting), release=True)
        data = {"stored_for": ctx.owner}
    elif status in ("paused", "running"):
        data = {
            "id": new_id(),
            "nonce": run.nonce,
            "caller": caller_of(ctx).model_dump(mode="json"),
            "counts": snapshot(ctx.run),
            "journal": run.journal.entries(),
        }
    return result_at(start.graph, start.at, status, ctx.run_id, data, waiting, denied_at)


def result_at(
    graph: FlowGraph,
    at: Position,
    status: FlowStatus,
    run_id: str,
    data: dict[str, Any],
    waiting: tuple[ApprovalRequest, ...] = (),
    denied_at: str | None = None,
) -> FlowResult[Any]:
    pending, checkpoint = waiting[0] if waiting else None, None
    if status in ("paused", "running"):
        checkpoint = FlowCheckpoint(
            graph.name,
            at.state,
            at.frontier,
            at.visits,
            at.loops,
            at.steps,
            pending,
            {},
            waiting,
            run_id,
            data,
        )
    return FlowResult(at.state, status, at.steps, at.visits, checkpoint, pending, denied_at, run_id)
