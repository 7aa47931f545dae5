"""Stage: wait until the sinks without which no tool may run have all that came before."""

from __future__ import annotations

from .call import Call, Passage, Ticket


def admit(call: Call, ticket: Ticket) -> Passage:
    for sink in call.setup.hub.required:
        if not sink.is_ready():
            return _once_ready(call, ticket)
    return ticket


async def _once_ready(call: Call, ticket: Ticket) -> Ticket:
    await call.setup.hub.ready()
    return ticket
