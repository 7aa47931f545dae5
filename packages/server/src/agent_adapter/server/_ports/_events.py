"""Each run's events, to replay and to follow."""

from __future__ import annotations

import asyncio
import threading
from collections import OrderedDict, deque
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Protocol, runtime_checkable

from agent_adapter.authoring import checks_types, require_count, reset_after_fork
from agent_adapter.tracing import CONTENT_KEYS, Event

_Run = tuple[str, str]
_Follower = tuple[asyncio.AbstractEventLoop, asyncio.Event]


@runtime_checkable
class EventStream(Protocol):
    """An event sink that replays and follows the events of one caller's run."""

    def emit(self, event: Event, /) -> None:
        """Keep `event`, from any thread, without waiting.

        Args:
            event: What happened.
        """

    def subscribe(
        self, run_id: str, *, owner: str = "", after: int = 0, follow: bool = True
    ) -> AsyncIterator[tuple[int, Event]]:
        """The run's events that are numbered above `after`; with `follow`, later ones too.

        Args:
            run_id: The id of the run.
            owner: The caller, as `ToolContext.owner` names it.
            after: The number of the last event that the reader has.
            follow: Whether to wait for later events.
        """


@checks_types
class MemoryEventStream:
    """An `EventStream` for one process: the latest events of the runs that were active last.

    Args:
        max_events_per_run: How many of a run's events to keep.
        max_runs: How many runs to keep.
        include_content: Whether arguments and results are kept too.
    """

    def __init__(
        self, *, max_events_per_run: int = 1000, max_runs: int = 1000, include_content: bool = False
    ) -> None:
        self._max_events = require_count("max_events_per_run", max_events_per_run)
        self._max_runs = require_count("max_runs", max_runs)
        self._left_out = frozenset() if include_content else CONTENT_KEYS
        self._runs: OrderedDict[_Run, deque[tuple[int, Event]]] = OrderedDict()
        reset_after_fork(self)

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._followers: dict[_Run, set[_Follower]] = {}

    def emit(self, event: Event, /) -> None:
        """Keep `event`, and wake those who follow its run."""
        owner, run_id = run = (event.owner, event.run_id)
        data = dict(event.data)
        for name in self._left_out:
            data.pop(name, None)
        event = Event(event.type, run_id, event.call_id, event.parent_id, event.ts, data, owner)
        with self._lock:
            if (kept := self._runs.get(run)) is None:
                kept = self._runs[run] = deque(maxlen=self._max_events)
                if len(self._runs) > self._max_runs:
                    self._runs.popitem(last=False)
            else:
                self._runs.move_to_end(run)
            kept.append((kept[-1][0] + 1 if kept else 1, event))
            for loop, news in self._followers.get(run, ()):
                with suppress(RuntimeError):  # its loop has closed
                    loop.call_soon_threadsafe(news.set)

    async def subscribe(
        self, run_id: str, *, owner: str = "", after: int = 0, follow: bool = True
    ) -> AsyncIterator[tuple[int, Event]]:
        """The run's events that are numbered above `after`; with `follow`, later ones too.

        Args:
            run_id: The id of the run.
            owner: The caller, as `ToolContext.owner` names it.
            after: The number of the last event that the reader has.
            follow: Whether to wait for later events.
        """
        run, news = (owner, run_id), asyncio.Event()
        follower = (asyncio.get_running_loop(), news)
        with self._lock:
            self._followers.setdefault(run, set()).add(follower)
        try:
            while True:
                news.clear()
                with self._lock:
                    kept = list(self._runs.get(run, ()))
                if not kept or kept[-1][0] < after:  # the run was dropped, and counts anew
                    after = 0
                for number, event in kept:
                    if number > after:
                        yield (after := number), event
                if not follow:
                    return
                await news.wait()
        finally:
            with self._lock:
                self._followers[run].discard(follower)
                if not self._followers[run]:
                    del self._followers[run]
