"""Running a parked call, as the caller who made it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from agent_adapter.approval._expiry import lapsed
from agent_adapter.approval._records import ApprovalRecord, status_of
from agent_adapter.approval._store import as_decision, expired
from agent_adapter.errors import (
    ApprovalAlreadyDecided,
    ApprovalAlreadyUsed,
    ApprovalPending,
    ToolUsageError,
)

from . import _pipeline
from ._call import Call
from ._callers import context_of, made_as
from ._deciding import announce_stored, require_same_answer, store_decision
from ._requests import tool_of

if TYPE_CHECKING:
    from agent_adapter._calls import ToolResult
    from agent_adapter._tools._registry import Registry
    from agent_adapter.approval import ApprovalDecision

    from ._setup import Setup


async def decide(
    setup: Setup,
    approval_id: str,
    answer: ApprovalDecision | bool,
    decided_by: str,
    registry: Registry | None,
) -> ApprovalRecord:
    store, decision = setup.store(), as_decision(answer, decided_by)
    if decision.approved and decision.edited_args is not None:
        # The first decision stands, so an invalid edit would leave the call stuck for good.
        request = (await store.get(approval_id)).request
        spec, _ = tool_of(request, setup, registry)
        spec.bind(request._edited(decision.edited_args))
    record = await store.decide(approval_id, decision)
    announce_stored(setup, record)
    return record


async def resume(
    setup: Setup,
    approval_id: str,
    answer: ApprovalDecision | bool | None,
    decided_by: str,
    extras: dict[str, Any] | None,
    registry: Registry | None,
    replay: bool = False,
) -> ToolResult:
    store = setup.store()
    decision = None if answer is None else as_decision(answer, decided_by)
    record = await lapsed(store, await store.get(approval_id))
    request = record.request
    if request.kind != "tool":
        raise ToolUsageError(f"approval {approval_id!r} is for a flow node: resume its flow")
    if record.expired and decision is not None:
        raise expired(record)
    if record.consumed and not replay:
        raise _used(record)
    spec, setup = tool_of(request, setup, registry)
    call = Call(setup, request.tool, request.arguments, request.call_id)
    call.spec = spec

    if decision is None:
        if record.decision is None:
            raise ApprovalPending(request)
    elif record.decision is not None:
        require_same_answer(record, decision)
    elif decision.approved and decision.edited_args is not None:
        record = record._with(decision=decision, status=status_of(decision))
        call.unsaved_decision = True
    else:
        record = await store_decision(store, approval_id, decision)
    is_used = record.consumed or (
        record.status == "denied" and not await store.consume(approval_id)
    )
    if is_used and not replay:
        raise _used(record)

    call.is_resume, call.record = not is_used, record
    call._digest = made_as(record)
    result = await _pipeline.run(call, context_of(request, extras))
    if isinstance(result.exception, ApprovalAlreadyDecided) and not call.consumed:
        if replay and call.is_resume:  # another resume won the race
            return await resume(setup, approval_id, answer, decided_by, extras, registry, replay)
        raise result.exception
    return result


def _used(record: ApprovalRecord) -> ApprovalAlreadyUsed:
    request = record.request
    return ApprovalAlreadyUsed(
        tool=request.tool, approval_id=request.approval_id, in_doubt=record.in_doubt
    )
