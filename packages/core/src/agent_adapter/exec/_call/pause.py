"""Stage: no call starts while an operator has paused it."""

from __future__ import annotations

import time
from fnmatch import fnmatchcase
from typing import Any

from agent_adapter.errors import CallsPaused
from agent_adapter.state import Key, failing_closed

from .call import Call, Ticket

PAUSES = Key("pause", "all")
"""A list of `tool` globs and `caller` names, where an empty one stands for all."""
_TRUSTED_S = 1.0


async def admit(call: Call, ticket: Ticket) -> Ticket:
    store, known = call.setup.state, call.setup.runs.pauses
    assert store is not None
    read_from, read_at, pauses = known.get(id(store)) or (None, 0.0, ())
    if read_from is not store or time.monotonic() - read_at > _TRUSTED_S:
        read_at = time.monotonic()
        with failing_closed():
            (record,) = await store.get([PAUSES])
        known[id(store)] = (store, read_at, pauses := record.body if record else ())
    if pauses and any(_covers(pause, call) for pause in pauses):
        raise CallsPaused(f"tool {call.name!r} was not run: an operator has paused its calls")
    return ticket


def _covers(pause: dict[str, Any], call: Call) -> bool:
    ctx, tools = call.ctx, filter(None, (call.name, call.spec.original_name))
    callers = ("", ctx.user_id, ctx.principal.id if ctx.principal else "")
    is_its_caller = pause["caller"].casefold() in map(str.casefold, callers)
    return is_its_caller and any(fnmatchcase(name, pause["tool"] or "*") for name in tools)
