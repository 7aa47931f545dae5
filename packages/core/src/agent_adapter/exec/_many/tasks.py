"""Running many coroutines at once, so that none is lost or left running."""

from __future__ import annotations

import asyncio
import inspect
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from contextlib import suppress
from typing import Any, Literal, TypeVar

from agent_adapter._checks import require_amount, require_count
from agent_adapter.errors import ConfigError, ToolUsageError

T = TypeVar("T")
OnError = Literal["collect", "fail_fast"]
MAX_TASKS = 1024


def checked_options(concurrency: int | None, on_error: OnError) -> int:
    """How many may run at once."""
    if on_error not in ("collect", "fail_fast"):
        raise ConfigError(f"on_error must be 'collect' or 'fail_fast', got {on_error!r}")
    return MAX_TASKS if concurrency is None else require_count("concurrency", concurrency)


async def run_all(
    jobs: Sequence[Callable[[], Coroutine[Any, Any, T]]],
    limit: int,
    *,
    stop_after: Callable[[asyncio.Task[T]], bool] | None = None,
    spare: Callable[[int], bool] = lambda index: False,
) -> list[asyncio.Task[T]]:
    """Run jobs at once, and return the finished task of each that started, in order.

    If the caller is cancelled, all are cancelled and awaited.

    Args:
        jobs: Functions that start the work.
        limit: The most to run at once.
        stop_after: Once this holds for a task, no more start and the running ones are cancelled.
        spare: Says, by its index, whether a running job is left to end all the same.
    """
    loop = asyncio.get_running_loop()
    tasks: list[asyncio.Task[T]] = []
    running: dict[asyncio.Task[T], int] = {}
    finished: deque[asyncio.Task[T]] = deque()
    progress = asyncio.Event()
    stopped = False

    def on_done(task: asyncio.Task[T]) -> None:
        if not task.cancelled():
            task.exception()  # read, so that asyncio never logs its text
        finished.append(task)
        progress.set()

    try:
        while running or (not stopped and len(tasks) < len(jobs)):
            while not stopped and len(tasks) < len(jobs) and len(running) < limit:
                task = loop.create_task(jobs[len(tasks)]())
                task.add_done_callback(on_done)
                running[task] = len(tasks)
                tasks.append(task)
            await progress.wait()
            progress.clear()
            while finished:
                del running[task := finished.popleft()]
                if not stopped and stop_after is not None and stop_after(task):
                    stopped = True
                    for other in [other for other, index in running.items() if not spare(index)]:
                        other.cancel()
    except BaseException as error:
        for task in running:
            task.cancel()
        while not isinstance(error, GeneratorExit) and not all(task.done() for task in running):
            with suppress(asyncio.CancelledError):
                await asyncio.wait(running)
        raise
    return tasks


async def parallel(
    works: Sequence[Callable[[], Awaitable[Any]] | Awaitable[Any]],
    timeout: float | None,
    concurrency: int | None,
    on_error: OnError,
) -> list[Any]:
    failures: list[BaseException] = []

    async def perform(work: Any) -> Any:
        awaitable = work() if callable(work) else work
        if not inspect.isawaitable(awaitable):
            raise ToolUsageError(
                f"parallel takes functions that return awaitables, got {type(awaitable).__name__}; "
                "wrap sync work in asyncio.to_thread"
            )
        return await awaitable

    def outcome(task: asyncio.Task[Any]) -> Any:
        if task.cancelled():
            return asyncio.CancelledError()
        return task.exception() or task.result()

    def failed(task: asyncio.Task[Any]) -> bool:
        if task.cancelled() or task.exception() is not None:
            failures.append(outcome(task))
        return bool(failures)

    jobs = [lambda work=work: perform(work) for work in works]
    try:
        limit = checked_options(concurrency, on_error)
        async with asyncio.timeout(timeout and require_amount("timeout", timeout)):
            tasks = await run_all(
                jobs, limit, stop_after=failed if on_error == "fail_fast" else None
            )
    except TimeoutError:
        raise TimeoutError(f"the parallel work ran past its timeout of {timeout:g} s") from None
    finally:
        for work in filter(inspect.iscoroutine, works):
            work.close()  # those that never started would warn
    if failures:
        raise failures[0]
    return [outcome(task) for task in tasks]
