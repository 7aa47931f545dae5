"""The commit that uses a call's decision, counts it, holds its budget and notes its start."""

from __future__ import annotations

import asyncio
from functools import partial
from typing import Any

from agent_adapter.approval import ApprovalRecord
from agent_adapter.approval._store import consumed
from agent_adapter.errors import AdapterError, ApprovalAlreadyUsed, ApprovalPending
from agent_adapter.runtime._cancelling import uncancelled
from agent_adapter.state import Change, NotYet, failing_closed

from .._runs.standing import Standing, is_unsaved
from . import limits, past, replay, telemetry
from .call import Call, Outcome, Ticket
from .commit import Commit, joinable
from .requests import effect_of
from .reuse import id_in_turn, is_another_turns
from .routes import stage


class _MayHavePast(AdapterError):
    """The call went without a read, and another worker has since parked one like it."""


class _NeedsApproval(AdapterError):
    """A rule that was judged again at the commit now wants a decision."""


async def start(call: Call, ticket: Ticket) -> Ticket:
    while True:
        try:
            return await _try_to_start(call, ticket)
        except NotYet as later:
            wait = later.wait
        except _NeedsApproval:
            decided: Ticket = await stage("asking").decide(call, ticket)
            if decided.outcome is not None:
                return decided
            ticket = decided
            continue
        await wait()  # out here, where it can be cancelled and holds up no other commit


async def _try_to_start(call: Call, ticket: Ticket) -> Ticket:
    if ticket.decision is not None and call.route.is_audited:
        await call.setup.hub.ready()  # a log that is down must not use a decision up
    if past.leaves_effect(call, ticket):
        ticket = ticket._replace(effect=effect_of(call, ticket))
    if (ticket.record or ticket.effect) is None:
        return await _committed(call, ticket)
    # To its end: a start that is on record, unknown to us, would leave the call in doubt.
    work = asyncio.ensure_future(_committed(call, ticket))
    try:
        return await uncancelled(work)
    except asyncio.CancelledError as cancelled:
        if work.cancelled() or work.exception() is not None:
            raise
        return work.result()._replace(outcome=Outcome(error=cancelled))


async def _committed(call: Call, ticket: Ticket) -> Ticket:
    try:
        theirs = await _commit(call, ticket)
    except _MayHavePast:
        ticket = await replay.look_back(call, ticket._replace(is_unread=False, owes_count=False))
        owes_count = not limits.was_counted(call, ticket)
        return (
            ticket
            if ticket.outcome
            else await _try_to_start(call, ticket._replace(owes_count=owes_count))
        )
    if theirs is not None and is_another_turns(theirs, call.identity.turn):
        call.identity.id = call.ctx.call_id = id_in_turn(call.ask.id, call.identity.turn)
        return await _try_to_start(call, ticket._replace(effect=None))
    if theirs is not None:
        return _beaten(call, ticket._replace(owes_count=False, decision=None), theirs)
    if ticket.decision is not None:
        call.ctx.approval = ticket.decision
        telemetry.announce_decision(call, ticket)
        if call.ask.watch is not None:
            call.ask.watch.is_approved = True
    return ticket.counted()._replace(has_started=True)


async def _commit(call: Call, ticket: Ticket) -> ApprovalRecord | None:
    """None once the call may run; or its record, if another worker got to that first."""
    setup, commit = call.setup, Commit(call)

    def count(standing: Standing) -> None:
        if ticket.is_unread and past.may_have_parked(call):
            raise _MayHavePast
        limits.count(call, standing)

    for store, change in call.inv.starting:
        commit.add(store, partial(_unless_gated, call, ticket, change))
    if ticket.effect is not None:
        commit.win(setup.home, setup.effects.adding(ticket.effect))
        if not call.ask.id:
            call.ctx.run.restore([past.mark_of(call)], {})
    if ticket.owes_count:
        commit.edit_run(count)
    elif call.route.in_run and is_unsaved(call.ctx.run):
        commit.save_run()
    if ticket.record is None:
        return await commit.make()
    assert setup.deferred is not None and ticket.decision is not None
    with failing_closed("the approval store"):
        if (approvals := joinable(setup)) is not None:
            commit.win(approvals.state, approvals.changing(ticket.approval_id, consumed))
            return await commit.make()
        await commit.make()
        if await setup.deferred.consume(ticket.approval_id):
            return None
        return await setup.approvals.get(ticket.approval_id)


async def _unless_gated(call: Call, ticket: Ticket, change: Change[Any], is_retry: bool) -> Any:
    planned = await change(is_retry)
    if ticket.decision is None and call.inv.approval_reasons:
        raise _NeedsApproval
    return planned


def _beaten(call: Call, ticket: Ticket, theirs: ApprovalRecord) -> Ticket:
    """The loser of a race gets the winner's outcome, or an error."""
    if ticket.record is None and not (theirs.consumed or theirs.finished):
        waiting = Outcome(
            error=ApprovalPending(theirs.request)
        )  # a worker with other rules parked it
        return past.found(ticket, theirs)._replace(outcome=waiting)
    if ticket.record is None:
        return past.take_up(call, past.found(ticket, theirs))
    ticket, resumed = ticket._replace(record=theirs), call.ask.resumed
    if theirs.status != "denied" and ((resumed and resumed.is_first) or not theirs.consumed):
        used = ApprovalAlreadyUsed(
            tool=call.name, approval_id=theirs.approval_id, in_doubt=theirs.outcome is None
        )
        return ticket._replace(outcome=Outcome(error=used), record=None)
    return past.take_up(call, ticket)
