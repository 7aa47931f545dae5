"""The one place where sync code waits for async code."""

from __future__ import annotations

import asyncio
import atexit
import concurrent.futures
import inspect
import threading
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from contextvars import ContextVar, copy_context
from typing import Any, Self, TypeVar

from agent_adapter.errors import ToolUsageError

from ._fork import reset_after_fork
from ._in_place import run_in_place, running_loop

T = TypeVar("T")
Work = Awaitable[T] | Callable[[], Awaitable[T]]

# The loops that are stuck in a sync call further up this chain of calls.
_blocked: ContextVar[tuple[asyncio.AbstractEventLoop, ...]] = ContextVar(
    "agent_adapter.blocked_loops", default=()
)
_SHUTDOWN_SECONDS = 5.0
# A forked child keeps the parent's loop alive: finalising it would close shared descriptors.
_inherited: list[object] = []


async def _finish(
    work: Work[T], timeout: float | None, caller: asyncio.AbstractEventLoop | None
) -> T:
    if caller is not None:
        _blocked.set((*_blocked.get(), caller))
    awaitable = work if inspect.isawaitable(work) or not callable(work) else work()
    if not inspect.isawaitable(awaitable):
        got = type(awaitable).__name__
        raise ToolUsageError(f"expected an awaitable or a function that returns one, got {got}")
    if timeout is None:
        return await awaitable
    try:
        async with asyncio.timeout(timeout) as deadline:
            return await awaitable
    except TimeoutError:
        if not deadline.expired():
            raise
        raise TimeoutError(f"the work ran past its timeout of {timeout:g} s") from None


def run_sync(work: Work[T], *, timeout: float | None = None) -> T:
    """Run async work on a fresh event loop, and return its result.

    It is safe to call where a loop already runs.

    Args:
        work: An awaitable, or a function that returns one.
        timeout: After this many seconds the work is cancelled and `TimeoutError` is raised.
    """
    caller = running_loop()
    if caller is None:
        # The factory keeps the thread's own loop setting as it was.
        with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
            return runner.run(_finish(work, timeout, None))
    with concurrent.futures.ThreadPoolExecutor(1, "agent_adapter-sync") as thread:
        context, waiting = copy_context(), _finish(work, timeout, caller)
        return thread.submit(lambda: context.run(lambda: run_sync(waiting))).result()


class LoopRunner:
    """Runs async work from sync code on one long-lived loop, so its clients stay warm.

    The loop starts on first use, and again in the child of a fork.

    Args:
        name: The name of the loop's thread.
    """

    def __init__(self, *, name: str = "agent_adapter-loop") -> None:
        self._name = name
        self._started: tuple[asyncio.AbstractEventLoop, threading.Thread] | None = None
        reset_after_fork(self)

    def _reset(self) -> None:
        if self._started is not None:
            _inherited.append(self._started)
        self._lock = threading.Lock()
        self._started = None

    def run(self, work: Work[T], *, timeout: float | None = None) -> T:
        """Run async work with the caller's context variables, and return its result.

        Args:
            work: An awaitable, or a function that returns one.
            timeout: After this many seconds the work is cancelled and `TimeoutError` is raised.
        """
        loop, caller = self._loop(), running_loop()
        if loop is caller or loop in _blocked.get():
            return run_sync(work, timeout=timeout)
        future = asyncio.run_coroutine_threadsafe(_finish(work, timeout, caller), loop)
        try:
            return future.result()
        except BaseException:
            future.cancel()  # Ctrl-C must not leave the work running
            raise

    def stop(self) -> None:
        """Cancel what is running and close the loop; a later `run` starts another."""
        with self._lock:
            started, self._started = self._started, None
        if started is not None:
            atexit.unregister(self.stop)
            loop, thread = started
            loop.call_soon_threadsafe(loop.stop)
            if thread is not threading.current_thread():
                thread.join(_SHUTDOWN_SECONDS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.stop()

    def _loop(self) -> asyncio.AbstractEventLoop:
        with self._lock:
            if self._started is None:
                loop = asyncio.new_event_loop()
                thread = threading.Thread(target=_serve, args=(loop,), name=self._name, daemon=True)
                thread.start()
                self._started = (loop, thread)
                atexit.register(self.stop)
            return self._started[0]


def _serve(loop: asyncio.AbstractEventLoop) -> None:
    runner = asyncio.Runner(loop_factory=lambda: loop)
    runner.get_loop()
    try:
        while True:
            try:
                return loop.run_forever()
            except (SystemExit, KeyboardInterrupt):
                continue  # its task hands it to the caller; other callers still need the loop
    finally:
        # Its last step starts a thread, which Python 3.12 refuses while the process exits.
        with suppress(RuntimeError):
            runner.close()


class _SharedLoop(LoopRunner):
    def run_call(self, call: Callable[[], Coroutine[Any, Any, T]], timeout: float | None) -> T:
        """`run`, for a tool call: the call path says when it needs the loop."""
        if timeout is None and not _blocked.get() and running_loop() is None:
            return run_in_place(call(), self._loop)
        return self.run(call, timeout=timeout)


shared_loop = _SharedLoop()
