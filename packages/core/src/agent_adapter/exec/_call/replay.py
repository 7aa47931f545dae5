"""Stage: settle which call this is, and give one that has a past what became of it."""

from __future__ import annotations

from typing import Any

from agent_adapter.approval import ApprovalRecord
from agent_adapter.approval._expiry import lapsed
from agent_adapter.approval._ports import reused_call_id
from agent_adapter.approval._records import verified
from agent_adapter.state import commit_all, failing_closed

from .._runs import stored
from .._runs.callers import made_as, restore_run
from .._runs.standing import WAITING, holds_of
from . import past, recall, telemetry
from .call import Call, Outcome, Passage, Ticket
from .reuse import TURN
from .routes import stage


def admit(call: Call, ticket: Ticket) -> Passage:
    # `recall` has found that it has no past, and its commit will prove that.
    return _announced(call, ticket) if ticket.is_unread else look_back(call, ticket)


async def look_back(call: Call, ticket: Ticket) -> Ticket:
    identity, had_id = call.identity, call.identity.has_id
    if not had_id:
        _give_id(call)
    elif identity.turn and identity.rejoins and not (ticket.record or ticket.effect):
        _take_over_waiting(call)  # a model that is told to wait calls again under a new id
    if call.route.is_journalled and (outcome := stage("journal").look_up(call)) is not None:
        return ticket._replace(outcome=outcome, record=None, effect=None)
    if identity.has_id and not had_id:
        ticket = await recall.by_id(call, ticket)
    with failing_closed():
        if (earlier := ticket.record or ticket.effect) is None:
            ticket = await _search(call, ticket)
        elif call.ask.resumed is None and not _is_same_call(call, earlier):
            refused = Outcome(error=reused_call_id(call.name))
            return ticket._replace(outcome=refused, record=None, effect=None)
        ticket = await _brought_up_to_date(call, ticket)
    if ticket.record or ticket.effect:
        ticket = past.take_up(call, ticket)
    else:
        stored.require_remembered(call.ctx)
    return _announced(call, ticket)


def _announced(call: Call, ticket: Ticket) -> Ticket:
    if call.sinks and not call.setup.screens_arguments:
        telemetry.announce(call)
    return ticket


def _give_id(call: Call) -> None:
    """A call with no id gets the one that it had before, if it is inside another or has waited."""
    identity = call.identity
    if identity.around is not None:
        call_id, identity.twin = identity.around.inner_id(identity.digest)
        # In a journalled step the id finds it again, and another node's request is not its own.
        identity.rejoins = not call.route.is_journalled
        _rename(call, call_id)
        if call.route.is_journalled and (earlier := stage("journal").id_before_deploy(call)):
            _rename(call, earlier)
        return None
    return _take_over_waiting(call)


def _take_over_waiting(call: Call) -> None:
    """Become the identical call whose function waits on an inner call, if there is one."""
    for hold, text in holds_of(call.ctx.run).items():
        if hold.startswith(WAITING) and (keys := {*text.split()}) & {*call.identity.waiting_keys}:
            turns = (key.removeprefix(TURN) for key in keys if key.startswith(TURN))
            call.identity.turn = next(turns, "")
            return _rename(call, hold.removeprefix(WAITING))
    return None


def _rename(call: Call, call_id: str) -> None:
    call.identity.id = call.ctx.call_id = call_id
    call.identity.has_id = True


def _is_same_call(call: Call, record: ApprovalRecord) -> bool:
    request = record.request
    return made_as(record) == call.identity.digest or call.identity.was_made_with(
        request.tool, request.arguments, request.resume_data.get("asked")
    )


async def _search(call: Call, ticket: Ticket) -> Ticket:
    """Find the record of a call whose id does not lead to it."""
    setup, ctx, identity = call.setup, call.ctx, call.identity
    where: dict[str, Any] = {"run_id": ctx.run_id, "owner": ctx.owner}
    marks, found = past.marks_of(call), list[ApprovalRecord]()
    if setup.deferred and identity.rejoins and (call.route.may_ask or past.may_have_parked(call)):
        found = await setup.deferred.store.list(None, rejoin_key=identity.rejoin_key, **where)
        found = [r for r in found if not r.consumed and made_as(r) == identity.digest]
    if not found and not call.ask.id and marks and marks != [past.mark_of(call)]:
        # The tool's parameters have changed, and with them the digests that ids are made from.
        found = await setup.deferred.store.list(None, **where) if setup.deferred else []
        found = [record for record in found if _stood_here(call, record)]
        for effect in () if found else await setup.effects.list(None, **where):
            if _stood_here(call, effect):
                _rename(call, effect.request.call_id)
                return ticket._replace(effect=effect)
    if not found:
        return ticket
    _rename(call, found[0].request.call_id)
    restore_run(ctx.run, found[0])
    return ticket._replace(record=verified(found[0]))


def _stood_here(call: Call, record: ApprovalRecord) -> bool:
    data, identity = record.request.resume_data, call.identity
    is_free = identity.around is not None or (record.request.rejoin_key and not record.consumed)
    place = (data.get("asked"), data.get("place", ["", 0]))
    return bool(is_free) and place == (identity.asked, identity.place)


async def _brought_up_to_date(call: Call, ticket: Ticket) -> Ticket:
    """An overdue request is denied, and a call in doubt that may safely run again is reopened."""
    journalled = call.identity.journal
    may_rerun = call.spec.idempotent or (journalled and journalled.reruns_in_doubt)
    if (effect := ticket.effect) is not None and effect.in_doubt and may_rerun:
        await commit_all(call.setup.home, [call.setup.effects.forgetting(effect.approval_id)])
        return ticket._replace(effect=None)
    if (record := ticket.record) is None:
        return ticket
    store = call.setup.approvals
    if record.overdue:
        record = await lapsed(store, record)
    if record.in_doubt and may_rerun:
        await store.reopen(record.approval_id, starts=record.starts)
        record = verified(await store.get(record.approval_id))
    return ticket._replace(record=record)
