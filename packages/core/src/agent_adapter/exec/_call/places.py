"""Stage: wait for a place under the run's concurrency caps, before anything is used up."""

from __future__ import annotations

from agent_adapter._gate import Gate

from .._runs.standing import gate_of
from .call import AGENT_KIND, Call, Passage, Ticket
from .identity import Identity


def admit(call: Call, ticket: Ticket) -> Passage:
    run, parent = call.ctx.run, call.identity.parent
    holder, caps = run if parent is None else _holder(call, parent) or run, call.route.caps
    if len(caps) == 1 and (gate := gate_of(run, holder, caps[0])).try_acquire():
        return ticket.holding((gate,))
    return _wait_at([gate_of(run, holder, cap) for cap in caps], ticket)


async def _wait_at(gates: list[Gate], ticket: Ticket) -> Ticket:
    held: tuple[Gate, ...] = ()
    try:
        for gate in gates:
            await gate.acquire()
            held += (gate,)
    except BaseException:
        for gate in held:
            gate.release()
        raise
    return ticket.holding(held)


def _holder(call: Call, parent: Identity) -> Identity | None:
    """The call whose inner calls share their caps with this one; None is the run.

    A tool keeps its place while it makes calls, so those get places of their own: sharing could
    deadlock. An agent tool only waits for other calls, so it takes no place under the run's cap.
    """
    holder: Identity | None = parent
    while call.spec.kind != AGENT_KIND and holder is not None and holder.spec.kind == AGENT_KIND:
        holder = holder.parent
    return holder
