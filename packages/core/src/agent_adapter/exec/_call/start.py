"""Stage: the one commit before the function, for a call that has something to commit."""

from __future__ import annotations

from .._runs.standing import is_unsaved
from .._runs.trust import mark_untrusted
from .call import Call, Passage, Ticket
from .routes import stage


def admit(call: Call, ticket: Ticket) -> Passage:
    route = call.route
    if route.is_marking:  # before it runs, for the calls that it makes with what it has read
        mark_untrusted(call.ctx.run, [call.name])
    is_due = ticket.decision or ticket.owes_count or call.inv.starting
    if is_due or (route.in_run and (call.setup.records(call.spec) or is_unsaved(call.ctx.run))):
        return stage("starting").start(call, ticket)  # type: ignore[no-any-return]
    return ticket
