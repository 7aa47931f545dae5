"""Stage: the one commit before the function, for a call that has something to commit."""

from __future__ import annotations

from agent_adapter.runtime._in_place import to_loop

from .._runs.standing import is_unsaved
from .._runs.trust import mark_untrusted
from .call import Call, Ticket
from .routes import stage


async def admit(call: Call, ticket: Ticket) -> Ticket:
    route, run = call.route, call.ctx.run
    if route.is_marking:  # before it runs, for the calls that it makes with what it has read
        mark_untrusted(run, [call.name])
    is_due = ticket.decision or ticket.owes_count or call.inv.starting
    if is_due or (route.in_run and (call.setup.records(call.spec) or is_unsaved(run))):
        await to_loop()
        return await stage("starting").start(call, ticket)  # type: ignore[no-any-return]
    return ticket
