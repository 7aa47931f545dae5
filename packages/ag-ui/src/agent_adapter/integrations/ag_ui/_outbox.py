"""The events that wait to be sent, in the order that the protocol demands."""

from __future__ import annotations

import asyncio
import threading
from collections import deque
from contextlib import suppress

from ag_ui.core import (
    BaseEvent,
    RunErrorEvent,
    TextMessageContentEvent,
    TextMessageEndEvent,
    TextMessageStartEvent,
)

from agent_adapter.runtime import new_id


class Outbox:
    """Any thread writes, and one task reads."""

    def __init__(self, max_events: int) -> None:
        self._max_events = max_events
        self._events: deque[BaseEvent] = deque()
        self._lock = threading.RLock()
        self._reader: asyncio.Future[None] | None = None
        self._open_text = ""
        self._is_closed = False

    def put(self, *events: BaseEvent, optional: bool = False) -> None:
        """Queue `events` together. Optional ones give way when the client falls behind."""
        with self._lock:
            if self._is_closed or (optional and len(self._events) >= self._max_events / 2):
                return
            if len(self._events) >= self._max_events:
                slow = f"the client fell {self._max_events} events behind (max_events)"
                self.close(RunErrorEvent(message=slow, code="client-too-slow"))
                return
            self._events += events
            self._wake()

    def text(self, delta: str, message_id: str = "") -> None:
        with self._lock:
            if not self._open_text:
                opened = message_id or new_id("msg_")
                self.put(TextMessageStartEvent(message_id=opened, role="assistant"))
                self._open_text = opened
            self.put(TextMessageContentEvent(message_id=self._open_text, delta=delta))

    def end_text(self) -> None:
        with self._lock:
            if self._open_text and not self._is_closed:
                self._events.append(TextMessageEndEvent(message_id=self._open_text))
                self._wake()
            self._open_text = ""

    def close(self, *last: BaseEvent) -> None:
        with self._lock:
            self.end_text()
            if not self._is_closed:
                self._events += last
                self._is_closed = True
                self._wake()

    async def get(self) -> BaseEvent | None:
        """The next event; None after the last."""
        while True:
            with self._lock:
                if self._events or self._is_closed:
                    return self._events.popleft() if self._events else None
                reader = self._reader = asyncio.get_running_loop().create_future()
            await reader

    def _wake(self) -> None:
        if (reader := self._reader) is not None:
            self._reader = None
            with suppress(RuntimeError):  # a tool's thread has outlived the loop
                reader.get_loop().call_soon_threadsafe(_release, reader)


def _release(reader: asyncio.Future[None]) -> None:
    if not reader.done():
        reader.set_result(None)
