"""Running a parked call, as the caller who made it."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, Any

from agent_adapter.approval._expiry import lapsed
from agent_adapter.approval._records import ApprovalRecord, status_of
from agent_adapter.approval._store import (
    as_decision,
    expired,
    require_authority,
    require_same_answer,
    store_decision,
)
from agent_adapter.errors import (
    ApprovalAlreadyDecided,
    ApprovalAlreadyUsed,
    ApprovalNotFound,
    ApprovalPending,
    StateForgotten,
    ToolUsageError,
)
from agent_adapter.state import failing_closed

from .._call.call import Ask, Resumed
from .._call.path import perform
from .._call.requests import tool_of
from .._runs.callers import context_of
from .deciding import announce_stored

if TYPE_CHECKING:
    from agent_adapter._calls import ToolResult
    from agent_adapter._context import Principal
    from agent_adapter._tools._registry import Registry
    from agent_adapter.approval import ApprovalDecision, ApprovalRequest, ApprovalStore

    from .._setup import Setup


async def decide(
    setup: Setup,
    approval_id: str,
    answer: ApprovalDecision | bool,
    decided_by: str | Principal,
    registry: Registry | None,
) -> ApprovalRecord:
    store, decision = setup.approvals, as_decision(answer, decided_by)
    with failing_closed("the approval store"):
        if decision.approved and decision.edited_args is not None:
            # The first decision stands, so an invalid edit would leave the call stuck for good.
            request = (await store.get(approval_id)).request
            spec, _ = tool_of(request, setup, registry)
            spec.bind(request.unmasked(decision.edited_args))
        record = await store.decide(approval_id, decision)
    announce_stored(setup, record)
    return record


async def resume(
    setup: Setup,
    approval_id: str,
    answer: ApprovalDecision | bool | None,
    decided_by: str | Principal,
    extras: dict[str, Any] | None,
    registry: Registry | None,
    replay: bool = False,
) -> ToolResult:
    decision = None if answer is None else as_decision(answer, decided_by)
    with failing_closed("the approval store"):
        record = await _resumable(setup.approvals, approval_id, decision, replay)
        spec, rules = tool_of(request := record.request, setup, registry)
        _require_hooks(rules, record, decision)
        behind = () if record.starts else await _still_ahead(setup.approvals, request)
        if behind and decision is not None and record.decision is None:  # an edit is kept too
            record = await decide(setup, approval_id, decision, decided_by, registry)
        resumed = await _decided(setup.approvals, record, decision, replay)
    ask = Ask(request.tool, request.arguments, request.call_id, spec, None, replay, resumed=resumed)
    ask.behind = behind
    result = await perform(rules, ask, context_of(request, extras))
    if isinstance(result.exception, ApprovalAlreadyDecided) and not result.attempts:
        if replay and resumed.is_first:  # another resume won the race
            return await resume(setup, approval_id, answer, decided_by, extras, registry, replay)
        raise result.exception
    return result


def _require_hooks(rules: Setup, record: ApprovalRecord, decision: ApprovalDecision | None) -> None:
    """An edit must pass the hooks that an agent or a runner had put on the call."""
    decision = record.decision or decision
    if decision is None or not decision.approved or decision.edited_args is None or record.consumed:
        return
    if missing := rules.before_tool.lacks(record.request.resume_data.get("before_tool", ())):
        raise ToolUsageError(
            f"an edit of this call must pass the hooks {', '.join(missing)}, which this executor "
            "lacks: store it with `decide`, and resume the agent or flow that made the call"
        )


async def _still_ahead(
    store: ApprovalStore, request: ApprovalRequest
) -> tuple[ApprovalRequest, ...]:
    """What the call's turn has to finish first. It waits on its own request for its loop."""
    for approval_id in request.resume_data.get("follows", ()):
        if not approval_id:
            return (request,)
        with suppress(ApprovalNotFound, StateForgotten):
            if not (earlier := await lapsed(store, await store.get(approval_id))).finished:
                return (earlier.request,)
    return ()


async def _resumable(
    store: ApprovalStore, approval_id: str, decision: ApprovalDecision | None, replay: bool
) -> ApprovalRecord:
    record = await lapsed(store, await store.get(approval_id))
    if record.request.kind != "tool":
        raise ToolUsageError(f"approval {approval_id!r} is for a flow node: resume its flow")
    if record.expired and decision is not None:
        raise expired(record)
    if record.consumed and not replay:
        raise _used(record)
    return record


async def _decided(
    store: ApprovalStore, record: ApprovalRecord, decision: ApprovalDecision | None, replay: bool
) -> Resumed:
    if decision is None:
        if record.decision is None:
            raise ApprovalPending(record.request)
    elif record.decision is not None:
        require_same_answer(record, decision)
    elif decision.approved and decision.edited_args is not None:
        require_authority(record.request, decision)
        edited = record.model_copy(update={"decision": decision, "status": status_of(decision)})
        return Resumed(edited, is_first=True, is_unsaved=True)
    else:
        record = await store_decision(store, record.approval_id, decision)
    is_used = record.consumed or (
        record.status == "denied" and not await store.consume(record.approval_id)
    )
    if is_used and not replay:
        raise _used(record)
    return Resumed(record, is_first=not is_used, is_unsaved=False)


def _used(record: ApprovalRecord) -> ApprovalAlreadyUsed:
    request = record.request
    return ApprovalAlreadyUsed(
        tool=request.tool, approval_id=request.approval_id, in_doubt=record.in_doubt
    )
