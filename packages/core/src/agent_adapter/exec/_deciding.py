"""What a reviewer does to a parked call: decide it, or settle it when it is in doubt."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Any

from agent_adapter._stored_values import pack
from agent_adapter.approval._records import ApprovalDecision, ApprovalRecord, CallOutcome, verified
from agent_adapter.approval._store import already_decided
from agent_adapter.errors import (
    ApprovalAlreadyDecided,
    ErrorInfo,
    ToolError,
    ToolUsageError,
)
from agent_adapter.tracing import EventType, emit, make_event

from ._callers import context_of

if TYPE_CHECKING:
    from agent_adapter.approval import ApprovalStore

    from ._setup import Setup


async def store_decision(
    store: ApprovalStore, approval_id: str, decision: ApprovalDecision
) -> ApprovalRecord:
    """Store `decision`; the same answer given twice, as by a retried request, is no conflict."""
    try:
        return await store.decide(approval_id, decision)
    except ApprovalAlreadyDecided:
        record = verified(await store.get(approval_id))
    require_same_answer(record, decision)
    return record


def require_same_answer(record: ApprovalRecord, decision: ApprovalDecision) -> None:
    answer = {"approved", "edited_args"}
    stored = record.decision and record.decision.model_dump(mode="json", include=answer)
    if stored != decision.model_dump(mode="json", include=answer):
        raise already_decided(record)


async def withdraw(setup: Setup, approval_id: str, reason: str, decided_by: str) -> bool:
    denial = ApprovalDecision(approved=False, reason=reason, decided_by=decided_by)
    if took_effect := await setup.store().withdraw(approval_id, denial):
        announce_stored(setup, await setup.store().get(approval_id))
    return took_effect


def announce_stored(setup: Setup, record: ApprovalRecord) -> None:
    """Tell of a decision that waits for its call, which may never come back."""
    assert record.decision is not None
    event = make_event(
        EventType.APPROVAL_STORED,
        context_of(record.request),
        tool=record.request.tool,
        approval_id=record.approval_id,
        approved=record.decision.approved,
        decided_by=record.decision.decided_by,
        edited=record.decision.edited_args is not None,
    )
    emit(setup.hub, event)


async def settle(
    setup: Setup, approval_id: str, value: Any, error: str | None, rerun: bool, decided_by: str
) -> ApprovalRecord:
    if sum((value is not ..., error is not None, rerun)) != 1:
        raise ToolUsageError("settle takes exactly one of value=, error= and rerun=True")
    store = setup.store()
    record = verified(await store.get(approval_id))
    if not record.in_doubt:
        raise _not_in_doubt(record)
    if rerun:
        took_effect = await store.reopen(approval_id, starts=record.starts)
        record = await store.get(approval_id)
    else:
        failure = None if error is None else ErrorInfo.from_exception(ToolError(error))
        outcome = CallOutcome(
            value=None if failure else pack(value),
            error=failure,
            finished_at=time.time(),
            settled_by=decided_by,
        )
        record = await store.finish(approval_id, outcome)
        took_effect = record.outcome == outcome
    if not took_effect:
        raise _not_in_doubt(record)
    event = make_event(
        EventType.APPROVAL_SETTLED,
        context_of(record.request),
        tool=record.request.tool,
        approval_id=approval_id,
        status="rerun" if rerun else "ok" if error is None else "error",
        decided_by=decided_by,
    )
    emit(setup.hub, event)
    return record


def _not_in_doubt(record: ApprovalRecord) -> ToolUsageError:
    state = "has an outcome" if record.outcome else "has not started, or was just started again"
    return ToolUsageError(
        f"the call of approval {record.request.approval_id!r} is not in doubt: it {state}"
    )
