"""Stage: the limits on a run's calls. They are checked early here, and for good at the commit."""

from __future__ import annotations

from agent_adapter.errors import RunLimitExceeded

from .._runs.standing import ASKING, ONCE, WAITING, Standing, holds_of, standing_of
from .call import Call, Ticket
from .identity import quick_hash
from .reuse import is_first_use


def admit(call: Call, ticket: Ticket) -> Ticket:
    run, route = call.ctx.run, call.route
    # A record or a turn has settled whose id it is.
    if call.ask.id and ticket.record is None and not call.identity.turn:
        _refuse_reused_id(call)
    # A tool search's `call_tool` is counted as the call that it makes.
    is_stand_in = call.spec.inner is not None and call.spec.inner.adapt is not None
    if is_stand_in or (route.is_on_record and was_counted(call, ticket)):
        return ticket
    if not route.is_counted:
        with run.lock:
            run.calls += 1
        return ticket
    count(call, standing := standing_of(run))
    if not route.in_run:  # nobody else can be in its run yet
        run.calls, run.unsaved_holds = standing["calls"], standing["holds"]
    return ticket._replace(owes_count=route.in_run)


def was_counted(call: Call, ticket: Ticket) -> bool:
    """A parked call that comes back was counted when it parked."""
    if ticket.record is not None and ticket.record.request.resume_data.get("screened"):
        return True
    return WAITING + call.identity.id in holds_of(call.ctx.run)


def count(call: Call, standing: Standing) -> None:
    """Count the call in `standing`, or refuse it."""
    if call.spec.once_per_run and standing["holds"].get(ASKING + call.name) == _known_as(call):
        return  # it was counted, and then an outage or a kill kept its request from being stored
    limit = call.setup.limits.max_calls
    if limit is not None and standing["calls"] >= limit:
        message = f"this run has reached its limit of {limit} tool calls (max_calls)"
        raise RunLimitExceeded(message, tool=call.name, limit="max_calls")
    if call.spec.once_per_run:
        if ONCE + call.name in standing["holds"]:
            message = f"tool {call.name!r} can be called once per run, and it has been"
            raise RunLimitExceeded(message, tool=call.name, limit="once_per_run")
        standing["holds"][ONCE + call.name] = call.identity.id
    standing["calls"] += 1


def count_to_ask(call: Call, standing: Standing) -> None:
    count(call, standing)
    if call.spec.once_per_run and call.setup.deferred is not None:
        standing["holds"][ASKING + call.name] = _known_as(call)


def _known_as(call: Call) -> str:
    return f"{call.identity.id} {call.identity.asked}"


def _refuse_reused_id(call: Call) -> None:
    fingerprint = quick_hash(call.name, call.identity.made or {})
    if not is_first_use(call.ctx.run, call.identity.id, fingerprint):
        from agent_adapter.approval._ports import reused_call_id

        raise reused_call_id(call.name)
