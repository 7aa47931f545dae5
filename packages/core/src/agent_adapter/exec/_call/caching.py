"""A call's entry in the result cache."""

from __future__ import annotations

import copy
from collections.abc import Awaitable, Callable
from typing import Any

from agent_adapter.cache import ToolResultCache
from agent_adapter.tracing import EventType

from .call import Call, Outcome, Ticket
from .results import ended_by


async def read(call: Call, ticket: Ticket) -> Outcome | None:
    if (slot := _slot(call, ticket)) is None:
        return None
    try:
        entry = await slot[0].get(slot[1], call.spec.returns)
    except BaseException as cancelled:
        return ended_by(cancelled)
    call.emit(EventType.CACHE_MISS if entry is None else EventType.CACHE_HIT, kind="tool")
    return None if entry is None else Outcome(entry.payload, is_cached=True)


def entry_for(call: Call, ticket: Ticket, value: Any) -> Callable[[], Awaitable[None]] | None:
    """A function that stores `value` as it is now, before any hook can change it in place."""
    spec = call.spec
    # Another run would get what the inner calls read, and not the mark that it is untrusted.
    if call.identity.untrusted and spec.cache_scope != "run" and not call.route.is_marking:
        return None
    if (slot := _slot(call, ticket)) is None:
        return None
    try:
        raw = copy.deepcopy(value) if call.setup.after_tool else value
    except Exception:
        return None
    return lambda: slot[0].set(slot[1], raw, ttl=spec.cache_ttl, returns=spec.returns)


def _slot(call: Call, ticket: Ticket) -> tuple[ToolResultCache, str] | None:
    # A call that is a run of its own has nobody to share a run-scoped entry with.
    if call.ctx.cache is None or (call.spec.cache_scope == "run" and not call.route.in_run):
        return None
    cache = ToolResultCache(call.ctx.cache, namespace=call.setup.namespace)
    key = call.inv.scratch.get(_slot)
    if key is None:  # once, since the function may change what the key is made from
        key = call.inv.scratch[_slot] = cache.key(call.spec, ticket.bound.json, call.ctx)
    return (cache, key) if key else None
