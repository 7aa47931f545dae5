"""What a reviewer does to a parked call: decide it, or settle it when it is in doubt."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Any

from agent_adapter._stored_values import pack
from agent_adapter.approval._expiry import still_pending
from agent_adapter.approval._records import ApprovalDecision, ApprovalRecord, CallOutcome, verified
from agent_adapter.errors import (
    ApprovalNotFound,
    ErrorInfo,
    ToolError,
    ToolUsageError,
)
from agent_adapter.state import commit_all, failing_closed
from agent_adapter.tracing import EventType, emit, make_event

from .._call.telemetry import announce_stored
from .._runs.callers import context_of

if TYPE_CHECKING:
    from agent_adapter.approval import ApprovalStore

    from .._setup import Setup


async def pending(setup: Setup, limit: int | None) -> list[ApprovalRecord]:
    with failing_closed("the approval store"):
        return await still_pending(setup.approvals, limit, setup.hub)


async def in_doubt(setup: Setup) -> list[ApprovalRecord]:
    with failing_closed():
        found = [] if setup.deferred is None else await setup.approvals.in_doubt()
        return sorted([*found, *await setup.effects.in_doubt()], key=lambda r: r.request.created_at)


async def withdraw(setup: Setup, approval_id: str, reason: str, decided_by: str) -> bool:
    denial = ApprovalDecision(approved=False, reason=reason, decided_by=decided_by)
    with failing_closed("the approval store"):
        if took_effect := await setup.approvals.withdraw(approval_id, denial):
            announce_stored(setup, await setup.approvals.get(approval_id), denial)
    return took_effect


async def settle(
    setup: Setup, approval_id: str, value: Any, error: str | None, rerun: bool, decided_by: str
) -> ApprovalRecord:
    if sum((value is not ..., error is not None, rerun)) != 1:
        raise ToolUsageError("settle takes exactly one of value=, error= and rerun=True")
    failure = None if error is None else ErrorInfo.from_exception(ToolError(error))
    outcome = CallOutcome(
        value=None if failure or rerun else pack(value),
        error=failure,
        finished_at=time.time(),
        settled_by=decided_by,
    )
    with failing_closed():
        record = await _settled(setup, approval_id, None if rerun else outcome)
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


async def _settled(setup: Setup, approval_id: str, outcome: CallOutcome | None) -> ApprovalRecord:
    """The record with its outcome; or, with none, open to be run again."""
    store: ApprovalStore = setup.effects
    try:
        record = await store.get(approval_id)
    except ApprovalNotFound:
        if setup.deferred is None:
            raise
        record = verified(await (store := setup.approvals).get(approval_id))
    if not record.in_doubt:
        raise _not_in_doubt(record)
    if outcome is not None:
        record = await store.finish(approval_id, outcome)
        took_effect = record.outcome == outcome
    elif store is setup.effects:
        (took_effect,) = await commit_all(setup.home, [setup.effects.forgetting(approval_id)])
        record = record.model_copy(update={"consumed": False})
    else:
        took_effect = await store.reopen(approval_id, starts=record.starts)
        record = await store.get(approval_id)
    if not took_effect:
        raise _not_in_doubt(record)
    return record


def _not_in_doubt(record: ApprovalRecord) -> ToolUsageError:
    state = "has an outcome" if record.outcome else "has not started, or was just started again"
    return ToolUsageError(
        f"the call of approval {record.request.approval_id!r} is not in doubt: it {state}"
    )
