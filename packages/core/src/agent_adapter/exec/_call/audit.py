"""Stage: wait until the sinks without which no tool may run have all that came before."""

from __future__ import annotations

from .call import Call, Ticket


async def admit(call: Call, ticket: Ticket) -> Ticket:
    await call.setup.hub.ready()
    return ticket
