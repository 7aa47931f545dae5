"""Stage: one read for the run's state, and for what is on record under the call's id."""

from __future__ import annotations

from contextlib import suppress

from agent_adapter._context import ToolContext
from agent_adapter.approval import ApprovalRecord, StateApprovalStore
from agent_adapter.approval._records import verified
from agent_adapter.errors import AdapterError
from agent_adapter.state import failing_closed

from .._runs import stored
from .._runs.callers import restore_run
from .._setup import Setup
from . import past
from .call import Call, Ticket
from .reuse import id_in_turn, is_another_turns


async def admit(call: Call, ticket: Ticket) -> Ticket:
    if (resumed := call.ask.resumed) is not None:
        await read(call.setup, call.ctx, "")
        restore_run(call.ctx.run, resumed.record)
        return ticket._replace(record=resumed.record)
    if is_read_later(call):
        return ticket._replace(is_unread=True)
    ticket = await by_id(call, ticket)
    earlier = ticket.record or ticket.effect
    if earlier is None or call.route.is_journalled or call.ask.refusal is not None:
        return ticket
    # Before validation and the policy, which a deploy may have changed since the call was made.
    is_waiting = earlier.decision is None and not earlier.overdue
    is_settled = earlier.finished or is_waiting or (earlier.in_doubt and not call.spec.idempotent)
    if not is_settled or not past.was_asked_alike(call, earlier):
        return ticket
    with suppress(AdapterError):  # for the hooks and the events, if the arguments are still valid
        call.inv.bound = call.spec.bind(call.ask.arguments)
    return past.take_up(call, ticket)


def is_read_later(call: Call) -> bool:
    """Whether a call can do without this read, since its commit fails if the run has changed."""
    route, identity = call.route, call.identity
    has_no_past = not (identity.has_id or identity.around or route.may_ask or route.is_journalled)
    is_only_counted = call.setup.limits.max_calls is not None and not call.spec.once_per_run
    is_known = not past.may_have_parked(call) and not stored.may_be_forgotten(call.ctx)
    return has_no_past and is_only_counted and is_known


async def by_id(call: Call, ticket: Ticket) -> Ticket:
    """`ticket` with the records under the call's id, if it has one."""
    call_id = call.identity.id if call.identity.has_id else ""
    has_two_ids = call.identity.turn and call.ask.id
    finding = _read_in_turn(call) if has_two_ids else read(call.setup, call.ctx, call_id)
    record, effect, is_lost = await finding
    if is_lost:
        call.inv.require_approval(past.LOST)
    if record is not None:
        restore_run(call.ctx.run, record)
    return ticket._replace(record=record, effect=None if record else effect)


async def _read_in_turn(call: Call) -> tuple[ApprovalRecord | None, ApprovalRecord | None, bool]:
    """`read`, under whichever of its two ids the call has, or is now to take."""
    identity = call.identity
    turn, own_id = identity.turn, id_in_turn(call.ask.id, identity.turn)
    for call_id in (own_id, call.ask.id):
        request, write, is_lost = await read(call.setup, call.ctx, call_id)
        found = (request, write)
        record, effect = (r if r and not is_another_turns(r, turn) else None for r in found)
        if record or effect or is_lost:
            identity.id = call.ctx.call_id = call_id
            return record, effect, is_lost
        if any(found):
            identity.id = call.ctx.call_id = own_id
    return None, None, False


async def read(
    setup: Setup, ctx: ToolContext, call_id: str
) -> tuple[ApprovalRecord | None, ApprovalRecord | None, bool]:
    """Learn the run's state. Gives the call's request, its effect, and whether one is lost."""
    if not setup.has_records:
        return None, None, False
    effects, record, effect = setup.effects, None, None
    approvals = setup.deferred.store if setup.deferred and call_id else None
    is_at_home = isinstance(approvals, StateApprovalStore) and approvals.state is setup.home
    keys = [effects.pointer(ctx.run_id, call_id, ctx.owner)] if call_id else []
    with failing_closed():
        run, pointer, *_ = *await setup.home.get([stored.key_of(ctx), *keys]), None
        stored.learn(ctx.run, setup.home, run)
        if pointer is not None and effects.is_own(pointer):
            effect = await effects.follow(pointer)
        elif is_at_home and isinstance(approvals, StateApprovalStore):
            record = await approvals.follow(pointer)
        if approvals is not None and not is_at_home:
            record = await approvals.find(ctx.run_id, call_id, owner=ctx.owner)
    return record and verified(record), effect, bool(pointer and not (record or effect))
