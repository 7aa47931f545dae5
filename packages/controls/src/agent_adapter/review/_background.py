"""The thread on which an outbox works, whatever becomes of its callers' event loops."""

from __future__ import annotations

import asyncio
import atexit
import concurrent.futures.thread  # so that its exit hook runs after ours
import threading
import weakref
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from agent_adapter.authoring import reset_after_fork

from ._agenda import Agenda

_EXIT_WAIT_S = 5.0
_running: weakref.WeakSet[Background] = weakref.WeakSet()


class Background:
    def __init__(self, agendas: Sequence[Callable[[], Agenda]], interval_s: float) -> None:
        self._make_agendas, self._interval_s = agendas, interval_s
        reset_after_fork(self)

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._shift: _Shift | None = None
        self._has_queued = False

    def start(self) -> _Shift:
        with self._lock:
            if self._shift is None:
                self._shift = _Shift([make() for make in self._make_agendas], self._interval_s)
                _running.add(self)
            return self._shift

    def wake(self) -> None:
        shift, self._has_queued = self.start(), True
        for agenda in shift.agendas:
            shift.loop.call_soon_threadsafe(agenda.wake)

    def submit(self, work: Coroutine[Any, Any, None]) -> Future[None]:
        shift, self._has_queued = self.start(), True
        return asyncio.run_coroutine_threadsafe(shift.tracked(work), shift.loop)

    def drain(self) -> Future[None]:
        shift = self.start()
        return asyncio.run_coroutine_threadsafe(shift.drain(), shift.loop)

    def stop(self, timeout: float) -> None:
        """With a `timeout` of 0 it waits for nothing, so that it is safe in a finaliser."""
        if self._shift is not None and self._has_queued and timeout:
            concurrent.futures.wait([self.drain()], timeout)
        shift, self._shift, self._has_queued = self._shift, None, False
        if shift is not None:
            with suppress(RuntimeError):
                shift.loop.call_soon_threadsafe(shift.ended.set)
            if timeout:
                shift.thread.join(timeout)


class _Shift:
    """One life of the thread."""

    def __init__(self, agendas: list[Agenda], interval_s: float) -> None:
        self.agendas, self._interval_s = agendas, interval_s
        self._tasks: set[asyncio.Task[None]] = set()
        self.loop, self.ended = asyncio.new_event_loop(), asyncio.Event()
        self.thread = threading.Thread(target=self._run, name="agent_adapter-outbox", daemon=True)
        self.thread.start()

    async def tracked(self, work: Coroutine[Any, Any, None]) -> None:
        self._tasks.add(task := asyncio.ensure_future(work))
        task.add_done_callback(self._tasks.discard)
        await asyncio.shield(task)

    async def drain(self) -> None:
        if self._tasks:
            await asyncio.wait(self._tasks)
        await asyncio.gather(*(agenda.run_once() for agenda in self.agendas))

    def _run(self) -> None:
        # Closing starts a thread, which Python 3.12 refuses while the process exits.
        with suppress(RuntimeError), asyncio.Runner(loop_factory=lambda: self.loop) as runner:
            runner.run(self._serve())

    async def _serve(self) -> None:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(a.run_forever(self._interval_s)) for a in self.agendas]
            await self.ended.wait()
            if self._tasks:
                await asyncio.wait(self._tasks)
            for task in tasks:
                task.cancel()


def _stop_all() -> None:
    for background in list(_running):
        background.stop(_EXIT_WAIT_S)


# Not `atexit`: by then no thread can be started, and sending needs some.
getattr(threading, "_register_atexit", atexit.register)(_stop_all)
