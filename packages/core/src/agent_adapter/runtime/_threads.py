"""Running blocking code off the event loop."""

from __future__ import annotations

import asyncio
import contextlib
import inspect
import threading
from collections import deque
from collections.abc import Awaitable, Callable
from contextvars import Context, ContextVar, copy_context
from functools import partial
from typing import Any, TypeVar

from ._fork import reset_after_fork

T = TypeVar("T")
_Job = tuple[asyncio.Future[Any], Context, Callable[..., Any], tuple[Any, ...]]

MAX_THREADS = 128
MAX_TIMED_THREADS = 1024
_IDLE_SECONDS = 60.0
_in_worker: ContextVar[bool] = ContextVar("agent_adapter.in_worker", default=False)


class _Worker:
    __slots__ = ("job", "wake")

    def __init__(self, job: _Job) -> None:
        self.job: _Job | None = job
        self.wake = threading.Lock()
        self.wake.acquire()


class Pool:
    """Threads that grow on demand.

    The standard pool is too small for tools that wait on each other, and belongs to one loop,
    whose closing would wait for a tool that has already timed out.
    """

    def __init__(self) -> None:
        reset_after_fork(self)

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._idle: list[_Worker] = []
        self._waiting: deque[_Job] = deque()
        self._size = 0

    def start(
        self, fn: Callable[..., T], /, *args: Any, is_timed: bool = False
    ) -> asyncio.Future[T]:
        """Start `fn(*args)` in a thread that has the caller's context variables.

        Work under a timeout gets more threads, so that hung work does not keep it waiting.
        """
        future = asyncio.get_running_loop().create_future()
        self._submit(
            (future, copy_context(), fn, args), MAX_TIMED_THREADS if is_timed else MAX_THREADS
        )
        return future

    def _submit(self, job: _Job, most: int) -> None:
        with self._lock:
            if self._idle:
                worker = self._idle.pop()
                worker.job = job
                worker.wake.release()
                return
            # A job that a worker waits for may exceed the cap: queueing it could deadlock.
            if self._size >= most and not _in_worker.get():
                self._waiting.append(job)
                return
            name = "agent_adapter-worker"
            thread = threading.Thread(
                target=self._work, args=(_Worker(job),), name=name, daemon=True
            )
            try:
                thread.start()
            except RuntimeError as error:
                if "interpreter shutdown" not in str(error):
                    raise
            else:
                self._size += 1
                return
        # Early releases of Python 3.12 start no thread for an exit hook, which still has work.
        future, context, fn, args = job
        try:
            _deliver(future, context.run(_call_in_worker, fn, args), None)
        except Exception as raised:
            _deliver(future, None, raised)

    def _work(self, worker: _Worker) -> None:
        while self._run_job(worker) or self._await_job(worker):
            pass

    def _run_job(self, worker: _Worker) -> bool:
        """Run the worker's job; True when it has another already."""
        assert worker.job is not None
        future, context, fn, args = worker.job
        value = error = None
        try:
            if not future.cancelled():
                value = context.run(_call_in_worker, fn, args)
        except BaseException as raised:
            error = raised
        # Idle before the result is out, so that the caller's next job finds this thread.
        with self._lock:
            worker.job = following = self._waiting.popleft() if self._waiting else None
            if following is None:
                self._idle.append(worker)
        with contextlib.suppress(RuntimeError):  # the caller gave up and closed its loop
            future.get_loop().call_soon_threadsafe(_deliver, future, value, error)
        return following is not None

    def _await_job(self, worker: _Worker) -> bool:
        if worker.wake.acquire(timeout=_IDLE_SECONDS):
            return True
        with self._lock:
            if worker.wake.acquire(blocking=False):
                return True
            self._idle.remove(worker)
            self._size -= 1
            return False


def _call_in_worker(fn: Callable[..., T], args: tuple[Any, ...]) -> T:
    _in_worker.set(True)
    return fn(*args)


def _deliver(future: asyncio.Future[Any], value: Any, error: BaseException | None) -> None:
    if future.done():
        return
    if error is None:
        future.set_result(value)
    elif isinstance(error, StopIteration):  # a future refuses it, and would never finish
        future.set_exception(RuntimeError("the function raised StopIteration"))
    else:
        future.set_exception(error)


# Apart, so that tools which hang hold up neither the hooks nor the stores.
TOOL_THREADS, STORE_THREADS, _OTHER_THREADS = Pool(), Pool(), Pool()
in_thread = _OTHER_THREADS.start


def is_async_callable(fn: Any) -> bool:
    """Whether calling `fn` only creates a coroutine, and so cannot block.

    Args:
        fn: A function, partial or callable object.
    """
    while isinstance(fn, partial):
        fn = fn.func
    return inspect.iscoroutinefunction(fn) or inspect.iscoroutinefunction(type(fn).__call__)


async def call_off_loop(fn: Callable[..., T | Awaitable[T]], /, *args: Any) -> T:
    """The result of `fn(*args)`, whether `fn` is async or sync; a sync one runs in a thread.

    Args:
        fn: A user's function.
        *args: What it gets.
    """
    result: Any = fn(*args) if is_async_callable(fn) else await in_thread(fn, *args)
    while inspect.isawaitable(result):
        result = await result
    return result  # type: ignore[no-any-return]
