"""Passing a tool's progress on to the client."""

from __future__ import annotations

import asyncio
import math
from collections import deque
from contextlib import suppress
from typing import Any

from mcp.server.session import ServerSession

from agent_adapter.authoring import to_text
from agent_adapter.tracing import Event, EventType

_MAX_UNSENT = 100


class Progress:
    """An event sink for one call. A client that reads slowly misses the oldest reports."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._unsent: deque[tuple[float, float | None, str | None]] = deque(maxlen=_MAX_UNSENT)
        self._wake = asyncio.Event()
        self._done = -math.inf
        self.latest = ""

    def emit(self, event: Event) -> None:
        if event.type != EventType.TOOL_PROGRESS or event.parent_id:
            return
        done, total, message = (event.data[key] for key in ("done", "total", "message"))
        if self._done < done < math.inf:  # the protocol wants it to rise
            self._done = done
            self.latest = to_text(message) or (f"{done:g} of {total:g}" if total else f"{done:g}")
            self._unsent.append((done, total, to_text(message) or None))
            with suppress(RuntimeError):  # a sync tool can outlive the loop
                self._loop.call_soon_threadsafe(self._wake.set)

    async def relay(self, session: ServerSession, until: asyncio.Future[Any]) -> None:
        until.add_done_callback(lambda _: self._wake.set())
        while self._unsent or not until.done():
            if self._unsent:
                await session.report_progress(*self._unsent.popleft())
            else:
                await self._wake.wait()
                self._wake.clear()
