"""Running a parked call, as the caller who made it."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, Any

from agent_adapter._scope import carrying
from agent_adapter.approval._deciding import require_current
from agent_adapter.approval._expiry import lapsed
from agent_adapter.approval._records import ApprovalRecord
from agent_adapter.approval._store import as_decision, expired, require_same_answer, store_decision
from agent_adapter.errors import (
    ApprovalAlreadyDecided,
    ApprovalAlreadyUsed,
    ApprovalDenied,
    ApprovalForbidden,
    ApprovalNotFound,
    ApprovalPending,
    GuardrailBlocked,
    StateForgotten,
    ToolUsageError,
)
from agent_adapter.state import failing_closed

from .._call.call import Ask, Bridge, Resumed
from .._call.path import perform
from .._call.requests import tool_of
from .._call.telemetry import announce_stored
from .._runs.callers import context_of

if TYPE_CHECKING:
    from agent_adapter._approvers import Approvers
    from agent_adapter._context import Principal
    from agent_adapter._results import ToolResult
    from agent_adapter._tools._registry import Registry
    from agent_adapter.approval import ApprovalDecision, ApprovalRequest

    from .._setup import Setup


async def decide(
    setup: Setup,
    approval_id: str,
    answer: ApprovalDecision | bool,
    decided_by: str | Principal,
    registry: Registry | None,
    extras: dict[str, Any] | None = None,
) -> ApprovalRecord:
    store, decision = setup.approvals, as_decision(answer, decided_by)
    with failing_closed("the approval store"):
        before = await lapsed(store, await store.get(approval_id), setup.hub)
        if _is_edit(before, decision):
            decision = await _vetted(setup, before, decision, registry, extras)
        record = await store.decide(approval_id, decision)
    if record != before:
        announce_stored(setup, record, decision)
    return record


def _is_edit(record: ApprovalRecord, decision: ApprovalDecision) -> bool:
    is_open = record.decision is None and record.request.question is None
    return is_open and decision.approved and decision.edited_args is not None


async def _vetted(
    setup: Setup,
    record: ApprovalRecord,
    decision: ApprovalDecision,
    registry: Registry | None,
    extras: dict[str, Any] | None,
) -> ApprovalDecision:
    """An edit that the rules do not refuse. Once stored, a bad one would end the request."""
    request = record.request
    if request.resume_data.get("external") and request.tool not in (registry or setup.registry):
        return decision  # no registry has a framework's own tool; a refusal opens it again
    spec, rules = tool_of(request, setup, registry)
    require_current(request, decision)
    spec.bind(request.unmasked(decision.edited_args or {}))
    needs: list[Approvers] = []
    resumed = Resumed(record.copy_with(decision=decision, status="approved"), True, True, needs)
    ask = Ask(request.tool, request.arguments, request.call_id, spec, resumed=resumed)
    error = (await perform(rules, ask, context_of(request, extras))).exception
    # Any other failure says nothing of the edit, and the rules hold again when the call runs.
    if isinstance(error, ApprovalDenied | GuardrailBlocked):
        raise error
    return decision.copy_with(needs=tuple(needs), seen=request.revision)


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
        record = await _resumable(setup, approval_id, decision, replay)
        spec, rules = tool_of(request := record.request, setup, registry)
        if request.question is not None:
            await _answer(setup, record, decision)
        else:
            _require_hooks(rules, record, decision)
            behind = () if record.starts else await _still_ahead(setup, request)
            if behind and decision is not None and record.decision is None:  # an edit is kept too
                record = await decide(setup, approval_id, decision, decided_by, registry, extras)
                resumed = Resumed(record, is_first=False, is_unsaved=False)
            else:
                resumed = await _decided(setup, record, decision, replay)
    ctx = context_of(request, extras)
    if request.question is not None:  # the call that asked is made again, and finds its answer
        call_id, turn = request.resume_data["asker"]
        ctx.call_id, bridge = "", Bridge(has_own_id=True, turn=turn)
        ctx.scope = carrying(None, ctx.run_id, bridge=bridge)
        return await perform(rules, Ask(request.tool, request.arguments, call_id, spec), ctx)
    ask = Ask(request.tool, request.arguments, request.call_id, spec, None, replay, resumed=resumed)
    ask.behind = behind
    result = await perform(rules, ask, ctx)
    if isinstance(result.exception, ApprovalForbidden) and not result.attempts:
        raise result.exception
    if isinstance(result.exception, ApprovalAlreadyDecided) and not result.attempts:
        if replay and resumed.is_first:  # another resume won the race
            return await resume(setup, approval_id, answer, decided_by, extras, registry, replay)
        raise result.exception
    return result


async def _answer(setup: Setup, record: ApprovalRecord, decision: ApprovalDecision | None) -> None:
    if decision is not None:
        stored = await store_decision(setup.approvals, record.approval_id, decision)
        if record.decision is None:
            announce_stored(setup, stored, decision)
    elif record.decision is None:
        raise ApprovalPending(record.request)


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


async def _still_ahead(setup: Setup, request: ApprovalRequest) -> tuple[ApprovalRequest, ...]:
    """What the call's turn has to finish first. It waits on its own request for its loop."""
    for approval_id in request.resume_data.get("follows", ()):
        if not approval_id:
            return (request,)
        with suppress(ApprovalNotFound, StateForgotten):
            if not (earlier := await _current(setup, approval_id)).finished:
                return (earlier.request,)
    return ()


async def _current(setup: Setup, approval_id: str) -> ApprovalRecord:
    return await lapsed(setup.approvals, await setup.approvals.get(approval_id), setup.hub)


async def _resumable(
    setup: Setup, approval_id: str, decision: ApprovalDecision | None, replay: bool
) -> ApprovalRecord:
    record = await _current(setup, approval_id)
    if record.request.kind == "node":
        raise ToolUsageError(f"approval {approval_id!r} is for a flow node: resume its flow")
    if record.expired and decision is not None:
        raise expired(record)
    if record.consumed and not replay and record.request.question is None:
        raise _used(record)
    return record


async def _decided(
    setup: Setup, record: ApprovalRecord, decision: ApprovalDecision | None, replay: bool
) -> Resumed:
    store = setup.approvals
    if decision is None:
        if record.decision is None:
            raise ApprovalPending(record.request)
    elif record.decision is not None:
        require_same_answer(record, decision)
    elif _is_edit(record, decision):
        require_current(record.request, decision)
        edited = record.copy_with(decision=decision, status="approved")
        return Resumed(edited, is_first=True, is_unsaved=True)
    else:
        votes, record = record.votes, await store_decision(store, record.approval_id, decision)
        if record.votes != votes:
            announce_stored(setup, record, decision)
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
