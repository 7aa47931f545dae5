"""The executor's events as AG-UI's."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from typing import Any

from ag_ui.core import (
    CustomEvent,
    ToolCallArgsEvent,
    ToolCallEndEvent,
    ToolCallResultEvent,
    ToolCallStartEvent,
)

from agent_adapter import ApprovalRequest, Event, Hook, ToolResult
from agent_adapter.authoring import to_jsonable, to_text
from agent_adapter.errors import ApprovalPending
from agent_adapter.hooks import ToolInvocation
from agent_adapter.runtime import new_id
from agent_adapter.tracing import EventType

from ._outbox import Outbox

# The client is an end user, so this lists what it may see and not what it may not.
_TRACED = (
    *("tool", "status", "stage", "node", "flow", "finish", "steps", "attempt", "attempts"),
    *("cached", "replayed", "latency_ms", "error_kind", "approved"),
)
_ENDS = (EventType.TOOL_FINISH, EventType.TOOL_ERROR)


class Watcher(Hook):
    """A run's sink, and the hook that learns which of its calls parked."""

    def __init__(self, outbox: Outbox, trace: bool) -> None:
        self.outbox, self._trace = outbox, trace
        self.parent_message_id = ""
        """The model's reply that the next calls belong to."""
        self.shown: set[str] = set()
        """The calls that the client knows, and has no result for."""
        self.parked: dict[str, tuple[ApprovalRequest, str]] = {}
        """Each waiting request, with the outermost call that waits for it."""
        self._approved: set[str] = set()
        self._edited: dict[str, Event | None] = {}
        """The calls that a reviewer changed. The last event of each waits for its result."""
        self._when_idle: Callable[[], object] | None = None

    async def on_tool_end(self, inv: ToolInvocation, result: ToolResult, /) -> None:
        if event := self._edited.pop(result.call_id, None):
            self._show_result(event, f"\n\n{result.edit_notice}".rstrip())
        # An inner call ends first, so the outermost has the last word.
        if isinstance(result.exception, ApprovalPending):
            for request in result.exception.requests:
                self.parked[request.approval_id] = request, result.call_id

    def emit(self, event: Event, /) -> None:
        data = event.data
        if event.type == EventType.APPROVAL_DECIDED and data.get("approved"):
            self._approved.add(event.call_id)
            self._edited |= {event.call_id: None} if data.get("edited") else {}
        elif event.type in _ENDS:
            self._approved.discard(event.call_id)
            if not self._approved and self._when_idle is not None:
                self._when_idle()
        if event.type == EventType.TOOL_START and not event.parent_id:
            self.show_call(event.call_id, data["tool"], data.get("arguments", {}))
        elif event.type in _ENDS and not event.parent_id and event.call_id in self._edited:
            self._edited[event.call_id] = event
        elif event.type in _ENDS and not event.parent_id:
            self._show_result(event)
        elif event.type == EventType.TOOL_PROGRESS:
            self._custom(event, {key: data.get(key) for key in ("done", "total", "message")})
        elif self._trace:
            self._custom(event, {key: data[key] for key in _TRACED if key in data})

    def show_call(self, call_id: str, tool: str, arguments: Any) -> None:
        if call_id in self.shown:  # a client would append the arguments to those that it has
            return
        self.shown.add(call_id)
        parent = self.parent_message_id or None
        self.outbox.end_text()
        self.outbox.put(
            ToolCallStartEvent(tool_call_id=call_id, tool_call_name=tool, parent_message_id=parent),
            ToolCallArgsEvent(tool_call_id=call_id, delta=to_text(arguments)),
            ToolCallEndEvent(tool_call_id=call_id),
        )

    def stop(self, task: asyncio.Task[Any]) -> None:
        """Cancel `task` once no approved call runs: cut short, such a call would be in doubt."""
        self._when_idle = lambda: task.get_loop().call_soon_threadsafe(self.stop, task)
        if not self._approved:
            task.cancel()

    def _show_result(self, event: Event, notice: str = "") -> None:
        data = event.data
        if data["status"] == "pending":
            return
        self.shown.discard(event.call_id)
        if event.type == EventType.TOOL_FINISH:
            text = to_text(data["result"])
        else:
            text = to_text({"error": {"kind": data["error_kind"], "message": data["message"]}})
        self.outbox.put(
            ToolCallResultEvent(
                message_id=new_id("msg_"),
                tool_call_id=event.call_id,
                content=text + notice,
                role="tool",
            )
        )

    def _custom(self, event: Event, data: dict[str, Any]) -> None:
        value = to_jsonable({"call_id": event.call_id, **data})
        self.outbox.put(CustomEvent(name=f"agent_adapter.{event.type}", value=value), optional=True)
