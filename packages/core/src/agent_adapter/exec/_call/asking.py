"""Asking the approval port about a call, or parking the call in its store."""

from __future__ import annotations

from functools import partial

from agent_adapter.approval import ApprovalRequest, PreparedApproval, StateApprovalStore
from agent_adapter.approval._asking import ask
from agent_adapter.approval._confirm import evaluate_confirm
from agent_adapter.approval._deciding import reopened
from agent_adapter.approval._records import verified
from agent_adapter.approval._store import store_decision
from agent_adapter.errors import ApprovalDenied, ApprovalPending, GuardrailBlocked, ToolArgsInvalid
from agent_adapter.state import commit_all, failing_closed
from agent_adapter.tracing import EventType

from . import hooks, limits, past, policy, telemetry
from .call import Call, Outcome, Ticket, passed
from .commit import Commit
from .requests import request_for
from .results import ended_by
from .reuse import id_in_turn, prepare_in_turn


async def decide(call: Call, ticket: Ticket) -> Ticket:
    """`ticket` with the call's decision, or as it is if the tool's rule wants none after all."""
    inv, setup = call.inv, call.setup
    is_gated = inv.approval_reasons or await evaluate_confirm(call.spec.confirm, inv.call, call.ctx)
    if call.ask.behind and not (is_gated and setup.deferred):
        raise ApprovalPending(*call.ask.behind)
    if not is_gated:
        return ticket
    if setup.approval is None:
        raise ApprovalDenied("no approval port configured", tool=call.name)
    if setup.deferred is not None:
        call.ctx.run.restore([past.mark_of(call)], {})  # so that any worker looks for it again
    if setup.deferred is not None or (ticket.owes_count and call.spec.once_per_run):
        ticket = await _counted(call, ticket)
    try:
        ticket = await (
            _park(call, ticket, setup.deferred) if setup.deferred else _ask(call, ticket)
        )
        if ticket.outcome is None and ticket.decision is not None:
            ticket = await _screened_again(call, ticket)
    except BaseException as error:
        return ticket._replace(outcome=ended_by(error))
    return ticket


async def store_edit(call: Call, ticket: Ticket) -> Ticket:
    """Store a reviewer's edit, now that it has passed the rules and they have named approvers."""
    resumed, needs = call.ask.resumed, call.inv.approvers
    assert resumed is not None and ticket.decision is not None
    if resumed.needs is not None:
        resumed.needs.extend(needs)
        raise ApprovalPending(resumed.record.request)
    with failing_closed("the approval store"):
        decision = ticket.decision.copy_with(needs=needs)
        record = await store_decision(call.setup.approvals, ticket.approval_id, decision)
    if record.decision is None:
        telemetry.announce_stored(call.setup, record, decision)
        return past.take_up(call, ticket._replace(record=record, decision=None))
    call.inv.decision = record.decision
    call.inv.keep_for(None)
    return ticket._replace(decision=record.decision)


async def reopen_refused_edit(call: Call, ticket: Ticket) -> Ticket:
    """Whoever stored an edit may have lacked the rules that refuse it. Its call waits again."""
    record, resumed = ticket.record, call.ask.resumed
    error, decision = ticket.outcome and ticket.outcome.error, record and record.decision
    if not isinstance(error, GuardrailBlocked | ApprovalDenied | ToolArgsInvalid) or not decision:
        return ticket
    if not decision.approved or decision.edited_args is None or (resumed and resumed.is_unsaved):
        return ticket
    if not isinstance(store := call.setup.approvals, StateApprovalStore):
        return ticket
    try:
        change = store.changing(ticket.approval_id, partial(reopened, decision=decision, why=error))
        with failing_closed("the approval store"):
            ((record, _),) = await commit_all(store.state, [change])
            if record.decision is None:
                _announce(call, record.request)
                ticket = past.take_up(call, ticket._replace(record=record, decision=None))
                if pause_again := getattr(call.setup.deferred, "reopened", None):  # a graph's port
                    await pause_again(record)
    except BaseException as failure:
        return ticket._replace(outcome=ended_by(failure))
    return ticket


async def _screened_again(call: Call, ticket: Ticket) -> Ticket:
    """The rules see a reviewer's edit, and those that read the world see it as it is now."""
    inv = call.inv
    inv.decision = ticket.decision
    inv.keep_for(None)
    if ticket.decision is not None and ticket.decision.edited_args is not None:
        inv.starting = inv.ending = ()  # the hooks say again what the call needs
        return await hooks.admit(call, await passed(policy.admit(call, ticket)))
    inv.approved = "as asked"
    if any(getattr(rules, "checks_again", False) for rules in call.route.policies):
        return await passed(policy.admit(call, ticket))
    return ticket


async def _counted(call: Call, ticket: Ticket) -> Ticket:
    """Count a call that is about to wait, so that nobody is asked about one too many."""
    commit = Commit(call)
    if ticket.owes_count:
        commit.edit_run(lambda standing: limits.count_to_ask(call, standing))
    commit.save_run()
    await commit.make()
    return ticket.counted()


async def _park(call: Call, ticket: Ticket, port: PreparedApproval) -> Ticket:
    request = request_for(call, ticket)
    with failing_closed("the approval store"):
        record = verified(await prepare_in_turn(port, request))
    if call.identity.turn and record.request.call_id == id_in_turn(call.ask.id, call.identity.turn):
        call.identity.id = call.ctx.call_id = record.request.call_id
    if record.approval_id == request.approval_id:
        _announce(call, request)
    return past.take_up(call, past.found(ticket, record))


async def _ask(call: Call, ticket: Ticket) -> Ticket:
    assert call.setup.approval is not None
    _announce(call, request := request_for(call, ticket))
    decision = await ask(call.setup.approval, request)
    ticket = ticket._replace(decision=decision, approval_id=request.approval_id)
    if not decision.approved:
        denial = ApprovalDenied(decision.reason, tool=call.name, approval_id=request.approval_id)
        return ticket._replace(outcome=Outcome(error=denial))
    if decision.edited_args is None:
        return ticket
    call.inv.bound = call.spec.bind(request.unmasked(decision.edited_args))
    call.inv.approved = "as edited"
    return policy.with_replacement(call, ticket)


def _announce(call: Call, request: ApprovalRequest) -> None:
    call.emit(
        EventType.APPROVAL_REQUESTED,
        approval_id=request.approval_id,
        hint=request.hint,
        arguments=request.shown_arguments,
    )
