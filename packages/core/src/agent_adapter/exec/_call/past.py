"""What becomes of a call that is on record: the one place that replays."""

from __future__ import annotations

from typing import Any

from agent_adapter import errors
from agent_adapter._digest import digest
from agent_adapter._stored_values import unpack
from agent_adapter.approval._records import ApprovalRecord
from agent_adapter.approval._store import in_doubt
from agent_adapter.errors import (
    AdapterError,
    ApprovalDenied,
    ApprovalPending,
    ErrorInfo,
)

from .._runs.standing import RECORDED, WAITING, holds_of
from .call import Call, Outcome, Ticket

NEVER_RAN = "executor"
"""The `settled_by` of an approved call that was stopped before its function."""
LOST = "an earlier call with this id is no longer on record, and may have had its effect"
EFFECT = "is_effect"
"""In the `resume_data` of a record that is among the effects."""


def found(ticket: Ticket, record: ApprovalRecord) -> Ticket:
    """`ticket` with the record that another worker turns out to have made for its call."""
    is_effect = EFFECT in record.request.resume_data
    return ticket._replace(
        record=None if is_effect else record, effect=record if is_effect else None
    )


def take_up(call: Call, ticket: Ticket) -> Ticket:
    """Go on from the ticket's record: to its outcome, or as an approved call that may now run."""
    record = ticket.record or ticket.effect
    assert record is not None
    request, decision = record.request, record.decision
    call.identity.turn = request.resume_data.get("turn", "")
    if decision is None:
        return ticket._replace(outcome=Outcome(error=ApprovalPending(request)))
    if not decision.approved:
        denial = ApprovalDenied(decision.reason, tool=call.name, approval_id=record.approval_id)
        ended = Outcome(error=denial)
        return ticket._replace(decision=decision, approval_id=record.approval_id, outcome=ended)
    if record.consumed:
        return ticket._replace(outcome=_outcome_of(call, record))
    ticket = ticket._replace(decision=decision, approval_id=record.approval_id)
    if call.ask.behind:
        return ticket._replace(outcome=Outcome(error=ApprovalPending(*call.ask.behind)))
    is_edited, resumed = decision.edited_args is not None, call.ask.resumed
    if not (resumed and resumed.is_unsaved):  # or else the store has yet to count its votes
        call.inv.decision = decision
    try:
        shown = request.unmasked(decision.edited_args or {}) if is_edited else request.arguments
        bound = call.inv.bound = call.spec.bind(shown)
    except AdapterError as error:
        return ticket._replace(outcome=Outcome(error=error))
    # From what was shown, so that a tool's new default gives no new idempotency key.
    call.identity.keyed = (call.name, bound.json if is_edited else shown)
    if request.resume_data.get("screened"):
        call.inv.approved = "as edited" if is_edited else "as asked"
    return ticket._replace(arguments=bound)


def replayed(value: Any, error: ErrorInfo | None, edited: dict[str, Any] | None) -> Outcome:
    """The outcome for a call that has already had it."""
    return Outcome(
        value, None if error is None else _as_error(error), is_replayed=True, edited=edited
    )


def was_asked_alike(call: Call, record: ApprovalRecord) -> bool:
    """Whether the caller sent just what it sent for `record`."""
    return bool(record.request.resume_data.get("asked") == call.identity.asked)


def leaves_effect(call: Call, ticket: Ticket) -> bool:
    """Whether a call with no stored request has its start and its outcome kept among the effects.

    That is for a call that can come back under its id, and must not run again when it does.
    """
    identity, spec = call.identity, call.spec
    if not (call.route.in_run and identity.has_id) or ticket.record is not None:
        return False
    is_a_write = call.setup.records(spec) and not spec.idempotent and identity.is_unique
    is_durable = call.route.is_journalled and identity.journal.log is not None
    return ticket.decision is not None or (is_a_write and not is_durable)


def mark_of(call: Call) -> str:
    """The run's mark that calls of this tool, with its present parameters, are on record."""
    return f"{RECORDED}{call.name}:{digest(call.spec.parameters)[:12]}"


def marks_of(call: Call) -> list[str]:
    """The marks of `mark_of` that the run has for this tool, from any release."""
    prefix = f"{RECORDED}{call.name}:"
    with call.ctx.run.lock:
        return [mark for mark in call.ctx.run.marks if mark.startswith(prefix)]


def may_have_parked(call: Call) -> bool:
    """Whether a call with no id may have been made before, by what is known of its run."""
    is_apart = call.setup.deferred is not None and call.setup.state is None
    holds = holds_of(run := call.ctx.run)
    has_waiting = holds and any(hold.startswith(WAITING) for hold in holds)
    return bool(is_apart or has_waiting or (run.marks and marks_of(call)))


def _outcome_of(call: Call, record: ApprovalRecord) -> Outcome:
    if record.outcome is None:
        return Outcome(error=in_doubt([record.request]))
    request, edits = (
        record.request,
        None if record.decision is None else record.decision.edited_args,
    )
    has_run = record.outcome.settled_by != NEVER_RAN
    edited = None if edits is None or not has_run else request.masked(edits)
    return replayed(unpack(record.outcome.value, call.spec.returns), record.outcome.error, edited)


def _as_error(info: ErrorInfo) -> AdapterError:
    known = getattr(errors, info.exception, None)
    is_ours = isinstance(known, type) and issubclass(known, AdapterError)
    cls = known if is_ours else errors.ToolError
    return cls.rebuilt(info.kind, info.message, info.details)  # type: ignore[union-attr]
