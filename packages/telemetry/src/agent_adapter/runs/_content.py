"""What a recording keeps of the things that users, tools and models wrote."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from agent_adapter.tracing import CONTENT_KEYS, Event, EventType

# Free text can quote content.
_WITHHELD = CONTENT_KEYS | {"message", "hint", "reason"}
_ENDS = (EventType.TOOL_FINISH, EventType.TOOL_ERROR)
_MAX_RUNNING = 10_000


class ContentFilter:
    """A call's arguments are kept with its end, when it is known whether it needed approval."""

    def __init__(self, keeps: bool, keeps_gated: bool, is_gated: Callable[[str], bool]) -> None:
        self._keeps, self._keeps_gated, self._is_gated = keeps, keeps_gated, is_gated
        self._running: dict[tuple[str, str, str], Any] = {}

    def data_of(self, event: Event) -> dict[str, Any]:
        data, call = dict(event.data), (event.owner, event.run_id, event.call_id)
        bare = {key: value for key, value in data.items() if key not in _WITHHELD}
        if not self._keeps or self._keeps_gated:
            return data if self._keeps else bare
        if event.type == EventType.TOOL_START:
            if not self._is_gated(str(data.get("tool"))):
                self._running[call] = data.get("arguments")
                if len(self._running) > _MAX_RUNNING:
                    del self._running[next(iter(self._running))]
            return bare
        if event.type.startswith("approval."):
            self._running.pop(call, None)
            return bare
        if event.type == EventType.TOOL_PROGRESS:
            return data if call in self._running else bare
        if event.type in _ENDS:
            was_open, arguments = call in self._running, self._running.pop(call, None)
            needed_approval = data.get("replayed") or data.get("status") in ("pending", "denied")
            return data | {"arguments": arguments} if was_open and not needed_approval else bare
        return data
