"""The gateway's log, and its own events for the audit log."""

from __future__ import annotations

import logging
from contextlib import suppress

from agent_adapter import Executor, ToolResult
from agent_adapter.audit import AuditUnavailable
from agent_adapter.hooks import Hook, ToolInvocation
from agent_adapter.tracing import Event, SinkHub, emit

log = logging.getLogger("agent_adapter.gateway")


class NotesCalls(Hook):
    """Has each call in the audit log before it starts, and a write's outcome before its reply."""

    runs_last = only_keeps_records = True

    def __init__(self, sinks: SinkHub) -> None:
        self._sinks = sinks

    async def before_tool(self, inv: ToolInvocation, /) -> None:
        if inv.spec.confirm is not True:  # or its approval is there
            ctx, facts = inv.ctx, {"tool": inv.spec.name}
            event = Event("tool.requested", ctx.run_id, ctx.call_id, data=facts, owner=ctx.owner)
            for audit_log in self._sinks.required:
                emit(audit_log, event)

    async def on_tool_end(self, inv: ToolInvocation, result: ToolResult, /) -> None:
        if result.attempts and inv.spec.effects != "read":
            with suppress(AuditUnavailable):  # it has run, so its client must hear of that
                await self._sinks.ready()


def tell(executor: Executor, event_type: str, **facts: object) -> None:
    emit(executor.sink, Event(event_type, data=facts))
