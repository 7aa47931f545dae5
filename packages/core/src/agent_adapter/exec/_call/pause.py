"""Stage: no call starts while an operator has paused it."""

from __future__ import annotations

import time
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any

from agent_adapter.errors import CallsPaused
from agent_adapter.state import Key, failing_closed

from .call import Call, Passage, Ticket

PAUSES = Key("pause", "all")
"""A list of `tool` globs and `caller` names, where an empty one stands for all."""
_TRUSTED_S = 1.0


def admit(call: Call, ticket: Ticket) -> Passage:
    store = call.setup.state
    read_from, read_at, pauses = call.setup.runs.pauses.get(id(store)) or (None, 0.0, ())
    if read_from is not store or time.monotonic() - read_at > _TRUSTED_S:
        return _after_reading(call, ticket)
    return _unless_paused(call, ticket, pauses) if pauses else ticket


async def _after_reading(call: Call, ticket: Ticket) -> Ticket:
    store, read_at = call.setup.state, time.monotonic()
    assert store is not None
    with failing_closed():
        (record,) = await store.get([PAUSES])
    call.setup.runs.pauses[id(store)] = (store, read_at, pauses := record.body if record else ())
    return _unless_paused(call, ticket, pauses)


def _unless_paused(call: Call, ticket: Ticket, pauses: Sequence[dict[str, Any]]) -> Ticket:
    if any(_covers(pause, call) for pause in pauses):
        raise CallsPaused(f"tool {call.name!r} was not run: an operator has paused its calls")
    return ticket


def _covers(pause: dict[str, Any], call: Call) -> bool:
    ctx, tools = call.ctx, filter(None, (call.name, call.spec.original_name))
    callers = ("", ctx.user_id, ctx.principal.id if ctx.principal else "")
    is_its_caller = pause["caller"].casefold() in map(str.casefold, callers)
    return is_its_caller and any(fnmatchcase(name, pause["tool"] or "*") for name in tools)
