"""The approval that a node asks for before it runs."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Any

from agent_adapter.approval import ApprovalDecision, ApprovalRequest, CallOutcome
from agent_adapter.authoring import to_jsonable
from agent_adapter.authoring.calls import ask, caller_of, verified
from agent_adapter.errors import ApprovalAlreadyUsed, ApprovalDenied, ApprovalPending
from agent_adapter.runtime import new_id
from agent_adapter.state import failing_closed
from agent_adapter.tracing import EventType, emit, make_event

from ._work import call_function

if TYPE_CHECKING:
    from agent_adapter.approval import PreparedApproval

    from ._graph import FlowGraph
    from ._node_tools import NodeScope


async def approval_for(scope: NodeScope, graph: FlowGraph, state: Any) -> dict[str, Any]:
    """The reviewer's edits to the state, once the node is approved; anything else is raised."""
    journal, key = scope.run.journal, f"decision:{scope.id}"
    request = await _request(scope, graph, state)
    if key not in journal.memos:
        decision = await _decision(scope, request)
        journal.remember(key, decision.model_dump(mode="json"))
        facts = {"approved": decision.approved, "decided_by": decision.decided_by}
        _announce(scope, EventType.APPROVAL_DECIDED, request, **facts)
    decision = ApprovalDecision.model_validate(journal.recall(key))
    if not decision.approved:
        raise ApprovalDenied(decision.reason, tool=request.tool, approval_id=request.approval_id)
    return edits_in(decision, request)


def edits_in(decision: ApprovalDecision, request: ApprovalRequest) -> dict[str, Any]:
    edited = request.unmasked(decision.edited_args or {})
    shown = request.arguments
    return {
        name: value for name, value in edited.items() if name not in shown or value != shown[name]
    }


async def _request(scope: NodeScope, graph: FlowGraph, state: Any) -> ApprovalRequest:
    journal, key, pause = scope.run.journal, f"request:{scope.id}", scope.node.pause
    if key in journal.memos:
        return ApprovalRequest.model_validate(journal.recall(key))
    shown = await call_function(scope, pause, state) if callable(pause) else {}
    request = ApprovalRequest(
        approval_id=new_id("apr_"),
        run_id=scope.ctx.run_id,
        call_id=scope.id,
        tool=scope.node.name,
        arguments=to_jsonable(dict(shown or {})),
        kind="node",
        metadata={"flow": graph.name},
        created_at=time.time(),
        caller=caller_of(scope.ctx),
    )
    journal.remember(key, request.model_dump(mode="json"))
    if journal.log is not None:  # or a crash could leave a stored request that the run never made
        await journal.log.flush()
    _announce(scope, EventType.APPROVAL_REQUESTED, request, arguments=request.shown_arguments)
    return request


async def _decision(scope: NodeScope, request: ApprovalRequest) -> ApprovalDecision:
    run = scope.run
    setup = run.rules.executor.setup
    if setup.deferred is not None:
        with failing_closed("the approval store"):
            return await _stored_decision(setup.deferred, request, run.journal.log is not None)
    if (given := run.decisions.pop(request.call_id, None)) is not None:
        return given
    if setup.approval is None:
        raise ApprovalPending(request)
    return await ask(setup.approval, request)


async def _stored_decision(
    port: PreparedApproval, request: ApprovalRequest, is_durable: bool
) -> ApprovalDecision:
    record = verified(await port.prepare(request))
    if record.decision is None:
        raise ApprovalPending(record.request)
    is_first = await port.consume(record.approval_id)
    if record.decision.approved:
        if not is_first and (record := await port.store.get(record.approval_id)).status == "denied":
            return record.decision or ApprovalDecision(approved=False)
        # A durable run has one worker, so a decision that is already used was used by this run.
        if not is_first and not is_durable:
            raise ApprovalAlreadyUsed(tool=request.tool, approval_id=record.approval_id)
        await port.store.finish(record.approval_id, CallOutcome(finished_at=time.time()))
    assert record.decision is not None
    return record.decision


def _announce(scope: NodeScope, type: str, request: ApprovalRequest, **data: Any) -> None:
    event = make_event(type, scope.ctx, tool=request.tool, approval_id=request.approval_id, **data)
    emit(scope.ctx.sink, event)
