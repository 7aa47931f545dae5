"""A run's events and its ledger, for its owner."""

from __future__ import annotations

import asyncio
import json
import math
import time
from collections.abc import AsyncIterator
from contextlib import suppress

from agent_adapter.authoring import log_failure, printable, to_jsonable
from agent_adapter.cost import LedgerPort
from agent_adapter.integrations.base.serving import (
    ID_PATTERN,
    RequestRefused,
    choice,
    matching,
    whole_number,
)
from agent_adapter.tracing import Event

from ._bodies import MAX_NUMBER
from ._callers import RunOwners, context_of
from ._log import log
from ._messages import ServiceResponse
from ._ports._events import EventStream
from ._problems import TryLater
from ._routes import Asked

EVENT_STREAM = "text/event-stream"
_HEARTBEAT_S = 15.0
_DRAIN_CHECK_S = 0.5


class Runs:
    def __init__(
        self,
        events: EventStream,
        ledger: LedgerPort | None,
        owners: RunOwners,
        stream_timeout_s: float,
        max_streams: int,
    ) -> None:
        self.is_draining = False
        self._events = events
        self._ledger = ledger
        self._owners = owners
        self._stream_timeout_s = stream_timeout_s
        self._max_streams = max_streams
        self._streams: dict[object, str] = {}

    async def ledger(self, asked: Asked) -> ServiceResponse:
        owner = await self._owner(asked)
        if self._ledger is None:
            message = "this server keeps no ledger: give its executor ledger=Ledger()"
            raise RequestRefused(message, status=404, kind="not-found")
        if (stored_entries := getattr(self._ledger, "stored_entries", None)) is not None:
            entries = await stored_entries(asked.name, owner=owner)
            total = math.fsum(entry.cost_usd or 0 for entry in entries)
        else:
            entries = self._ledger.entries(asked.name, owner=owner)
            total = self._ledger.total_usd(asked.name, owner=owner)
        shown = [to_jsonable(entry.model_dump(exclude={"owner"})) for entry in entries]
        return ServiceResponse(200, {"run_id": asked.name, "total_usd": total, "entries": shown})

    async def events(self, asked: Asked) -> ServiceResponse:
        request = asked.request
        follow = choice("follow", request.query.get("follow", "true"), "true", "false") == "true"
        after = whole_number(
            "Last-Event-ID", request.headers.get("last-event-id", "0"), 0, MAX_NUMBER
        )
        owner = await self._owner(asked)
        if list(self._streams.values()).count(owner) >= self._max_streams:
            message = f"you have {self._max_streams} streams open (max_streams); close one"
            raise TryLater(message, status=429, kind="too-many-streams")
        events = self._events.subscribe(asked.name, owner=owner, after=after, follow=follow)
        headers = {"x-accel-buffering": "no"}
        return ServiceResponse(200, None, EVENT_STREAM, headers, self._frames(owner, events))

    async def _owner(self, asked: Asked) -> str:
        run_id = matching("run_id", asked.name, ID_PATTERN)
        await self._owners.require_owner(asked.principal, run_id)
        return context_of(asked.principal).owner

    async def _frames(
        self, owner: str, events: AsyncIterator[tuple[int, Event]]
    ) -> AsyncIterator[bytes]:
        """It ends in time, so that a caller who comes back is authenticated again."""
        frames: asyncio.Queue[bytes | None] = asyncio.Queue(64)
        reader = asyncio.create_task(_read(events, frames))
        self._streams[reader] = owner
        try:
            yield b": open\n\n"
            deadline = (sent_at := time.monotonic()) + self._stream_timeout_s
            while not self.is_draining and (left := deadline - time.monotonic()) > 0:
                frame: bytes | None = b""
                with suppress(TimeoutError):
                    async with asyncio.timeout(min(left, _DRAIN_CHECK_S)):
                        frame = await frames.get()
                if frame is None:
                    return
                if frame or time.monotonic() - sent_at >= _HEARTBEAT_S:
                    yield frame or b": still open\n\n"
                    sent_at = time.monotonic()
        finally:
            del self._streams[reader]
            while reader.cancel():  # again, if a store's client swallows it
                await asyncio.wait([reader], timeout=_DRAIN_CHECK_S)


async def _read(
    events: AsyncIterator[tuple[int, Event]], frames: asyncio.Queue[bytes | None]
) -> None:
    try:
        async for position, event in events:
            names = ("type", "run_id", "call_id", "parent_id", "ts", "data")
            data = json.dumps(to_jsonable({name: getattr(event, name) for name in names}))
            kind = " ".join(printable(event.type).split())
            await frames.put(f"id: {position}\nevent: {kind}\ndata: {data}\n\n".encode())
    except Exception as error:
        log_failure(log, "the event stream", error)
    finally:
        if (close := getattr(events, "aclose", None)) is not None:
            await close()
    await frames.put(None)
