"""Stage 6: get a decision, and use it up just before the function starts."""

from __future__ import annotations

import logging
import time
from typing import TYPE_CHECKING

from agent_adapter._logs import log_failure
from agent_adapter._stored_values import pack
from agent_adapter.approval._asking import ask, denying_on_failure
from agent_adapter.approval._confirm import evaluate_confirm
from agent_adapter.approval._records import ApprovalRecord, ApprovalRequest, CallOutcome, verified
from agent_adapter.errors import (
    ApprovalAlreadyUsed,
    ApprovalDenied,
    ApprovalPending,
    RecoveryNeedsDecision,
)
from agent_adapter.tracing import EventType

from . import _replay, _screening
from ._deciding import store_decision
from ._requests import request_for

if TYPE_CHECKING:
    from agent_adapter._calls import ToolResult
    from agent_adapter.approval import ApprovalDecision, PreparedApproval
    from agent_adapter.hooks import ShortCircuit

    from ._call import Call

_log = logging.getLogger("agent_adapter.exec.pipeline")


async def approve(call: Call) -> ShortCircuit | None:
    """Return only when the call may run, or has an answer without running."""
    if call.decision is None:
        inv = call.inv
        if not inv.approval_reasons and not await evaluate_confirm(
            call.spec.confirm, inv.call, call.ctx
        ):
            return None
        if (stored := await _get_decision(call)) is not None:
            return stored
        assert call.decision is not None
        if call.decision.edited_args is not None and (skip := await _screen_again(call)):
            return skip
    return None


async def _get_decision(call: Call) -> ShortCircuit | None:
    port, deferred = call.setup.approval, call.setup.deferred
    if port is None:
        raise ApprovalDenied("no approval port configured", tool=call.name)
    call.keep_identity()
    request = request_for(call)
    if deferred is not None:
        with denying_on_failure("the approval store", call.name):
            record = verified(await deferred.prepare(request))
        if record.request.approval_id == request.approval_id:
            _announce_request(call, request)
        return _replay.take_up(call, record)
    _announce_request(call, request)
    decision = call.decision = await ask(port, request)
    call.approval_id = request.approval_id
    if not decision.approved:
        raise ApprovalDenied(decision.reason, tool=call.name, approval_id=request.approval_id)
    if decision.edited_args is not None:
        call.use_arguments(call.spec.bind(request._edited(decision.edited_args)))
        call.inv._approved = "as edited"
    return None


async def _screen_again(call: Call) -> ShortCircuit | None:
    if call.policies:
        await _screening.apply_policy(call)
    return await _screening.apply_hooks(call)


def _announce_request(call: Call, request: ApprovalRequest) -> None:
    call.emit(
        EventType.APPROVAL_REQUESTED,
        approval_id=request.approval_id,
        hint=request.hint,
        arguments=request.shown_arguments,
    )


def _announce_decision(call: Call, decision: ApprovalDecision) -> None:
    call.emit(
        EventType.APPROVAL_DECIDED,
        approval_id=call.approval_id,
        approved=decision.approved,
        decided_by=decision.decided_by,
        edited=decision.edited_args is not None,
    )


async def consume(call: Call, decision: ApprovalDecision) -> ShortCircuit | None:
    """Use the decision up. The loser of a race gets the winner's outcome, or an error."""
    if call.record is not None and call.setup.deferred is not None:
        with denying_on_failure("the approval store", call.name):
            theirs = await _consume_stored(call, decision, call.setup.deferred)
        if theirs is not None and theirs.status == "denied":  # withdrawn at the last moment
            return _replay.take_up(call, theirs)
        if theirs is not None and call.is_resume:
            raise ApprovalAlreadyUsed(
                tool=call.name, approval_id=call.approval_id, in_doubt=theirs.outcome is None
            )
        if theirs is not None:
            return _replay.stored_outcome(call, theirs)
    elif call.note is not None:
        with call.ctx.run.lock:
            lost, call.note.started = call.note.started, True
        if lost:
            raise ApprovalAlreadyUsed(tool=call.name, approval_id=call.approval_id, in_doubt=True)
    call.consumed, call.ctx.approval = True, decision
    _announce_decision(call, decision)
    return None


async def _consume_stored(
    call: Call, decision: ApprovalDecision, port: PreparedApproval
) -> ApprovalRecord | None:
    """None when this call got the decision; otherwise the record as its winner left it."""
    if call.unsaved_decision:
        await store_decision(port.store, call.approval_id, decision)
    if await port.consume(call.approval_id):
        return None
    return await port.store.get(call.approval_id)


async def conclude(call: Call, result: ToolResult) -> None:
    """Store how a decided call ended. If that fails, the call stays in doubt."""
    assert call.decision is not None
    deferred = call.setup.deferred if call.record is not None else None
    try:
        if not call.decision.approved:
            # A resume has used the denial up already; otherwise it is used here, and told once.
            if deferred is None or call.is_resume or await deferred.consume(call.approval_id):
                _announce_decision(call, call.decision)
        elif call.consumed and not call.cut_short and result.status != "cancelled":
            await _store_outcome(call, result, deferred)
    except Exception as error:
        log_failure(_log, f"storing the outcome of approval {call.approval_id}", error)


async def _store_outcome(call: Call, result: ToolResult, port: PreparedApproval | None) -> None:
    is_waiting = isinstance(result.exception, ApprovalPending | RecoveryNeedsDecision)
    # Only such a tool continues where it stopped; any other function would start over.
    if is_waiting and call.spec.inner is None:
        return
    if port is None or call.record is None:
        if call.note is not None:
            call.note.started, call.note.result = not is_waiting, None if is_waiting else result
    elif is_waiting:
        await port.store.reopen(call.approval_id, starts=call.record.starts + 1)
    else:
        outcome = CallOutcome(value=pack(result.value), error=result.error, finished_at=time.time())
        await port.store.finish(call.approval_id, outcome)
