"""Stage: wait for a place under the run's concurrency caps, before anything is used up."""

from __future__ import annotations

from agent_adapter._gate import Gate

from .._runs.standing import gate_of
from .call import AGENT_KIND, Call, Ticket


async def admit(call: Call, ticket: Ticket) -> Ticket:
    held: list[Gate] = []
    try:
        for gate in _gates(call):
            await gate.acquire()
            held.append(gate)
    except BaseException:
        for gate in held:
            gate.release()
        raise
    return Ticket._make((*ticket[:-1], tuple(held)))  # a third of the time of `_replace`


def _gates(call: Call) -> list[Gate]:
    """The concurrency caps on this call.

    An agent tool only waits for other calls, so it takes no place. Any other tool that makes
    calls keeps its place meanwhile, so those get places of their own: sharing could deadlock.
    """
    kind, limits, run = call.spec.kind, call.setup.limits, call.ctx.run
    holder = parent = call.identity.parent
    while holder is not None and holder.spec.kind == AGENT_KIND:
        holder = holder.parent
    caps = [] if kind == AGENT_KIND else [("", limits.max_concurrency)]
    if kind in limits.per_kind:
        caps.insert(0, (kind, limits.per_kind[kind]))
        holder = parent if kind == AGENT_KIND else holder
    return [gate_of(run, holder or run, cap) for cap in caps]
