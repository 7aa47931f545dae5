"""The gateway's log, and its own events for the audit log."""

from __future__ import annotations

import logging

from agent_adapter import Executor
from agent_adapter.hooks import Hook, ToolInvocation
from agent_adapter.tracing import Event, emit

log = logging.getLogger("agent_adapter.gateway")


class NotesWrites(Hook):
    """Has a write in the audit log before it starts, so that no crash can hide it."""

    async def before_tool(self, inv: ToolInvocation, /) -> None:
        if inv.spec.effects != "read" and inv.spec.confirm is not True:  # or its approval is there
            ctx, facts = inv.ctx, {"tool": inv.spec.name}
            emit(
                ctx.sink,
                Event("tool.requested", ctx.run_id, ctx.call_id, data=facts, owner=ctx.owner),
            )


def tell(executor: Executor, event_type: str, **facts: object) -> None:
    emit(executor.sink, Event(event_type, data=facts))
