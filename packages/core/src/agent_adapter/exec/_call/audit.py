"""Stage: wait until the sinks without which no tool may run have all that came before."""

from __future__ import annotations

from agent_adapter.runtime._in_place import to_loop

from .call import Call, Ticket


async def admit(call: Call, ticket: Ticket) -> Ticket:
    for sink in call.setup.hub.required:
        if not sink.is_ready():
            await to_loop()
            await sink.ready()
    return ticket
