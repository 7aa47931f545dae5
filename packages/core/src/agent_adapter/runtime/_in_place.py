"""Async work that starts in a sync caller's thread, and moves to a loop only if it needs one.

Crossing to the loop's thread and back costs more than the rest of a plain tool call.
"""

from __future__ import annotations

import asyncio
import concurrent.futures
import inspect
import traceback
import types
from collections.abc import Callable, Coroutine, Generator
from contextvars import Context, ContextVar, copy_context
from itertools import pairwise
from typing import Any, TypeVar

T = TypeVar("T")

_started_in_place = ContextVar("agent_adapter.started_in_place", default=False)


def running_loop() -> asyncio.AbstractEventLoop | None:
    """The event loop that is running in this thread, if there is one."""
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


def is_in_place() -> bool:
    """Whether this code runs in the thread of a sync caller, where there is no loop."""
    return _started_in_place.get() and running_loop() is None


def is_from_signal(error: BaseException) -> bool:
    """Whether a signal handler raised it, as one does to stop the caller or end its time."""
    frames = traceback.walk_tb(error.__traceback__) if is_in_place() else ()
    for (interrupted, _), (frame, _) in pairwise(frames):
        names, rest, _, values = inspect.getargvalues(frame)
        # Python gives a handler the frame that it interrupts.
        others = more if type(more := values.get(rest or "")) is tuple else ()
        if any(given is interrupted for given in (*map(values.get, names), *others)):
            return True
    return False


@types.coroutine
def to_loop() -> Generator[None, None, None]:
    """Await this before anything that may need an event loop. On a loop it does nothing."""
    if is_in_place():
        yield


def run_in_place(work: Coroutine[Any, Any, T], loop: Callable[[], asyncio.AbstractEventLoop]) -> T:
    """The result of `work`, which runs here until it awaits `to_loop()`, and then on `loop()`."""
    context = copy_context()
    context.run(_started_in_place.set, True)
    try:
        context.run(work.send, None)
    except StopIteration as done:
        return done.value  # type: ignore[no-any-return]
    return _finish_on(loop(), work, context)


def _finish_on(
    loop: asyncio.AbstractEventLoop, work: Coroutine[Any, Any, T], context: Context
) -> T:
    ended: concurrent.futures.Future[asyncio.Task[T]] = concurrent.futures.Future()
    tasks: list[asyncio.Task[T]] = []

    def start() -> None:
        # In the same context, and not a copy, since the work resets the variables that it has set.
        tasks.append(loop.create_task(work, context=context))
        tasks[0].add_done_callback(ended.set_result)

    loop.call_soon_threadsafe(start)
    try:
        task = ended.result()
    except BaseException:
        loop.call_soon_threadsafe(lambda: tasks[0].cancel())  # Ctrl-C must not leave it running
        raise
    return task.result()
