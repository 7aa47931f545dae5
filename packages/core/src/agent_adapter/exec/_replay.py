"""Stage 2: a call that is already on record gets what became of it."""

from __future__ import annotations

from typing import TYPE_CHECKING, NoReturn

from agent_adapter import errors
from agent_adapter._stored_values import unpack
from agent_adapter.approval._asking import denying_on_failure
from agent_adapter.approval._expiry import lapsed
from agent_adapter.approval._ports import reused_call_id
from agent_adapter.approval._records import ApprovalRecord, verified
from agent_adapter.errors import (
    AdapterError,
    ApprovalDenied,
    ApprovalPending,
    ErrorInfo,
    RecoveryNeedsDecision,
)
from agent_adapter.hooks import ShortCircuit

from ._callers import made_as, restore_marks, restore_run

if TYPE_CHECKING:
    from agent_adapter.approval import ApprovalRequest, ApprovalStore

    from ._call import Call
    from ._guards import CallNote


async def look_up(call: Call) -> ShortCircuit | None:
    """The stored value, or None when the call has yet to run; any other past is raised."""
    if call.note is not None and call.note.started and call.note.fingerprint == call.fingerprint:
        return _from_memory(call, call.note)
    if call.setup.deferred is None:
        return None
    store = call.setup.deferred.store
    with denying_on_failure("the approval store", call.name):
        record = call.record or await _find(call, store)
        if record is None:
            return None
        if record.overdue:
            record = await lapsed(store, record)
        journal = call.ctx._journal
        if record.in_doubt and (call.spec.idempotent or (journal and journal.reruns_in_doubt)):
            await store.reopen(record.request.approval_id, starts=record.starts)
            record = verified(await store.get(record.request.approval_id))
    return take_up(call, record)


def take_up(call: Call, record: ApprovalRecord) -> ShortCircuit | None:
    """Continue `call` from its record; None means approved and not yet run."""
    request, decision = record.request, record.decision
    call.keep_identity()
    call.record, call.approval_id = record, request.approval_id
    if decision is not None and not decision.approved:
        call.note = note = call.ctx.run._calls.get(call.id)
        if note is not None and note.parked:
            note.parked, call.holds_once = False, note.holds_once
        call.decision = decision
        restore_marks(call.ctx.run, record)
        raise ApprovalDenied(decision.reason, tool=call.name, approval_id=request.approval_id)
    restore_run(call.ctx.run, record)
    if decision is None:
        raise ApprovalPending(request)
    if record.consumed:
        return stored_outcome(call, record)
    call.decision = decision
    is_screened = bool(request.resume_data.get("screened"))
    if decision.edited_args is None:
        call.use_arguments(call.spec.bind(request.arguments))
        call.inv._approved = "as asked" if is_screened else ""
    else:
        call.use_arguments(call.spec.bind(request._edited(decision.edited_args)))
        call.inv._approved = "as edited" if is_screened else ""
    return None


def stored_outcome(call: Call, record: ApprovalRecord) -> ShortCircuit:
    if record.outcome is None:
        _in_doubt(call, record.request)
    call.replayed = True
    if record.outcome.error is not None:
        raise as_error(record.outcome.error)
    return ShortCircuit(unpack(record.outcome.value, call.spec.returns))


async def _find(call: Call, store: ApprovalStore) -> ApprovalRecord | None:
    ctx = call.ctx
    if call.has_given_id and (record := await store.find(ctx.run_id, call.id, owner=ctx.owner)):
        if made_as(verified(record)) != call.digest:
            raise reused_call_id(call.name)
        return record
    if key := call.rejoin_key:
        for record in await store.list(run_id=ctx.run_id, owner=ctx.owner, rejoin_key=key):
            if not record.consumed and made_as(record) == call.digest:
                call.rename(record.request.call_id)
                return verified(record)
    return None


def _from_memory(call: Call, note: CallNote) -> ShortCircuit | None:
    if note.result is None:
        journal = call.ctx._journal
        if not (call.spec.idempotent or (journal and journal.reruns_in_doubt)):
            _in_doubt(call)
        note.started = False
        return None
    call.replayed = True
    if note.result.error is not None:
        raise as_error(note.result.error)
    return ShortCircuit(note.result.value)


def _in_doubt(call: Call, *requests: ApprovalRequest) -> NoReturn:
    fix = "check the system that it changes"
    if requests:
        fix += f", then settle approval {requests[0].approval_id!r}"
    raise RecoveryNeedsDecision(
        f"the call of tool {call.name!r} is in doubt: it started earlier and has left no outcome, "
        f"so it was not run again; {fix}",
        calls=requests,
    )


def as_error(info: ErrorInfo) -> AdapterError:
    known = getattr(errors, info.exception, None)
    is_ours = isinstance(known, type) and issubclass(known, AdapterError)
    cls = known if is_ours else errors.ToolError
    error: AdapterError = cls.__new__(cls)  # type: ignore[arg-type]
    error.args = (info.message,)
    vars(error).update(dict.fromkeys(error._details, "") | info.details, kind=info.kind)
    return error
