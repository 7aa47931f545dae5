"""Stage: wait for a place under the run's concurrency caps, before anything is used up."""

from __future__ import annotations

from agent_adapter._gate import Gate

from .._runs.standing import gate_of
from .call import AGENT_KIND, Call, Ticket
from .identity import Identity

_NONE: tuple[Gate, ...] = ()


async def admit(call: Call, ticket: Ticket) -> Ticket:
    run, parent, held = call.ctx.run, call.identity.parent, _NONE
    try:
        for cap in call.route.caps:
            gate = gate_of(run, run if parent is None else _holder(call, parent) or run, cap)
            await gate.acquire()
            held += (gate,)
    except BaseException:
        for gate in held:
            gate.release()
        raise
    return Ticket(*ticket[:-1], held)  # a third of the time of `_replace`


def _holder(call: Call, parent: Identity) -> Identity | None:
    """The call whose inner calls share their caps with this one; None is the run.

    A tool keeps its place while it makes calls, so those get places of their own: sharing could
    deadlock. An agent tool only waits for other calls, so it takes no place under the run's cap.
    """
    holder: Identity | None = parent
    while call.spec.kind != AGENT_KIND and holder is not None and holder.spec.kind == AGENT_KIND:
        holder = holder.parent
    return holder
