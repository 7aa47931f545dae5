"""Telling the ledger and the sinks of a call. Neither can stop it."""

from __future__ import annotations

import logging
from itertools import count
from time import time
from typing import TYPE_CHECKING, Any

from agent_adapter._logs import log_failure
from agent_adapter._redaction import redact
from agent_adapter._results import ToolResult
from agent_adapter.errors import GuardrailBlocked, PolicyDenied
from agent_adapter.tracing import Event, EventType, emit, make_event
from agent_adapter.tracing._sinks import emit_to

from .._setup import Setup, recorder_for
from .call import Call, Ticket

if TYPE_CHECKING:
    from agent_adapter.approval import ApprovalDecision, ApprovalRecord

_log = logging.getLogger("agent_adapter.exec.pipeline")
_numbers = count()


def announce(call: Call, *, is_screened: bool = False) -> None:
    """Emit `tool.start`, once the call's id is settled."""
    ctx, who = call.ctx, call.identity
    if who.is_announced:
        return
    who.is_announced = True
    data: dict[str, Any] = {"tool": who.name}
    if (bound := call.inv.bound) is not None:
        data["kind"] = call.spec.kind
        if is_screened or not call.setup.screens_arguments:
            spec, given = call.spec, bound.json
            data["arguments"] = given.copy() if spec.is_flat_and_public else spec.shown(given)
    start = Event(
        EventType.TOOL_START, ctx.run_id, who.id, ctx.parent_call_id, time(), data, who.owner
    )
    emit_to(call.sinks, start)


def announce_decision(call: Call, ticket: Ticket) -> None:
    assert ticket.decision is not None
    announce(call)
    call.emit(
        EventType.APPROVAL_DECIDED,
        approval_id=ticket.approval_id,
        approved=ticket.decision.approved,
        decided_by=ticket.decision.decided_by,
        edited=ticket.decision.edited_args is not None,
        **_authority(ticket.decision),
    )


def announce_stored(setup: Setup, record: ApprovalRecord, decision: ApprovalDecision) -> None:
    """Tell of a decision or a vote that waits for its call, which may never come back."""
    from .._runs.callers import context_of

    event = make_event(
        EventType.APPROVAL_STORED,
        context_of(record.request),
        tool=record.request.tool,
        approval_id=record.approval_id,
        approved=decision.approved,
        decided_by=decision.decided_by,
        edited=decision.edited_args is not None,
        is_final=record.decision is not None,
    )
    emit(setup.hub, event)


def _authority(decision: ApprovalDecision) -> dict[str, Any]:
    facts = {"approvers": [v.decided_by for v in decision.votes], "grant_id": decision.grant_id}
    return {name: value for name, value in facts.items() if value}


def charge(call: Call, result: ToolResult) -> None:
    """Enter the call in the ledger, and note its cost for the hooks."""
    ctx, record_tool = call.ctx, call.setup.record_tool
    if ctx.ledger is None or result.replayed or result.status == "pending":
        return
    if record_tool is None or ctx.ledger is not call.setup.ledger:
        record_tool = recorder_for(ctx.ledger)
    try:
        call.inv.cost_usd = record_tool(
            (
                ctx.run_id,
                call.identity.owner,
                result.call_id,
                ctx.thread_id,
                result.name,
                next(_numbers),
                time(),
                result.latency_ms,
                "" if result.error is None else result.error.kind,
                result.cached,
                result.attempts,
            )
        )
    except Exception as failure:
        log_failure(_log, "the ledger", failure)


def report(call: Call, result: ToolResult) -> None:
    """Emit `tool.finish` or `tool.error`."""
    ctx, who, error = call.ctx, call.identity, result.error
    if not who.is_announced:
        announce(call)
    data = {
        "tool": result.name,
        "status": result.status,
        "latency_ms": result.latency_ms,
        "attempts": result.attempts,
        "cached": result.cached,
        "replayed": result.replayed,
        "cost_usd": call.inv.cost_usd,
    }
    if error is None:
        kind, value = EventType.TOOL_FINISH, result.value
        data["result"] = value if type(value) is str and value.isascii() else _shown(value)
    else:
        if isinstance(result.exception, GuardrailBlocked) and not result.replayed:
            call.emit(EventType.GUARDRAIL_BLOCKED, **{"reason": "", **error.details})
        if isinstance(result.exception, PolicyDenied) and (rule := error.details.get("rule")):
            call.emit(EventType.POLICY_DECIDED, rule=rule, decision="deny", shadow=False)
        kind, data["error_kind"], data["message"] = EventType.TOOL_ERROR, error.kind, error.message
        data["exception"] = error.exception
        if call.ask.resumed is not None and call.ask.resumed.is_unsaved and not result.attempts:
            data["is_trial"] = True  # a reviewer's edit was tried, and the call itself still waits
    emit_to(
        call.sinks, Event(kind, ctx.run_id, who.id, ctx.parent_call_id, time(), data, who.owner)
    )


def _shown(value: Any) -> Any:
    from agent_adapter._encoding import to_jsonable

    return redact(to_jsonable(value))
