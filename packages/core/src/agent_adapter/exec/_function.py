"""Stages 7 and 8: the cache or the function, and then the hooks that see its value."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from agent_adapter._gate import Gate
from agent_adapter.errors import (
    AdapterError,
    ApprovalDenied,
    ApprovalPending,
    BudgetExceeded,
    GuardrailBlocked,
    RecoveryNeedsDecision,
    RunLimitExceeded,
)

from ._attempts import attempt
from ._call import AGENT_KIND

if TYPE_CHECKING:
    from ._caching import CacheSlot
    from ._call import Call

_NEVER_RECOVERED = (
    ApprovalDenied,
    ApprovalPending,
    BudgetExceeded,
    GuardrailBlocked,
    RecoveryNeedsDecision,
    RunLimitExceeded,
)


async def produce(call: Call) -> Any:
    setup, slot, value = call.setup, None, None
    if call.spec.cache_ttl is not None and call.ctx.cache is not None:
        from ._caching import CacheSlot

        slot = CacheSlot(call, call.ctx.cache)
        value = await slot.read()

    held: list[Gate] = []
    try:
        if call.run_key is not None and not call.cached:
            for gate in _gates(call):
                await gate.acquire()
                held.append(gate)
        if call.ctx._journal is not None and not call.cached:
            await call.ctx._journal.start(call)
        if call.decision is not None:
            from ._approval import consume

            if (theirs := await consume(call, call.decision)) is not None:
                return theirs.value
            if setup.hub.required:
                await setup.hub.ready()  # the decision is on record before its effect
        if not call.cached:
            try:
                value = await attempt(call)
            except AdapterError as error:
                if not setup.on_tool_error.steps or isinstance(error, _NEVER_RECOVERED):
                    raise
                if (recovery := await setup.on_tool_error.first(call.inv, error)) is None:
                    raise
                value, slot = recovery.value, None
    finally:
        for gate in held:
            gate.release()

    if slot is not None and not call.cached:
        return await _accept_and_cache(call, value, slot)
    return await setup.after_tool.thread(call.inv, value) if setup.after_tool.steps else value


async def _accept_and_cache(call: Call, value: Any, slot: CacheSlot) -> Any:
    raw = slot.snapshot(value) if call.setup.after_tool else value
    accepted = await call.setup.after_tool.thread(call.inv, value)
    await slot.write(raw)
    return accepted


def _gates(call: Call) -> list[Gate]:
    """The concurrency caps on this call.

    An agent tool only waits for other calls, so it takes no place. Any other tool that makes
    calls keeps its place meanwhile, so those get places of their own: sharing could deadlock.
    """
    kind, limits, run = call.spec.kind, call.setup.limits, call.ctx.run
    holder = call.parent
    while holder is not None and holder.spec.kind == AGENT_KIND:
        holder = holder.parent
    caps = [] if kind == AGENT_KIND else [("", limits.max_concurrency)]
    if kind in limits.per_kind:
        caps.insert(0, (kind, limits.per_kind[kind]))
        holder = call.parent if kind == AGENT_KIND else holder
    with run.lock:
        if holder is not None and holder.inner_gates is None:
            holder.inner_gates = {}
        gates = run._gates if holder is None else holder.inner_gates
        assert gates is not None
        return [gates.get(cap) or gates.setdefault(cap, Gate(cap[1])) for cap in caps]
