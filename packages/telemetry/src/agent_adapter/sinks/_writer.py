"""A queue that a thread of its own writes out in batches."""

from __future__ import annotations

import asyncio
import atexit
import concurrent.futures.thread  # noqa: F401  (so that its exit hook runs after ours)
import logging
import threading
import weakref
from collections import deque
from collections.abc import Awaitable, Callable
from itertools import islice
from typing import Any, Generic, Self, TypeVar

from agent_adapter.authoring import log_failure, reset_after_fork

T = TypeVar("T")
_log = logging.getLogger("agent_adapter.stores")
_BATCH = 500
_IDLE_S = 5.0
_RETRY_S = 0.5
_WAIT_S = 10.0
_writers: weakref.WeakSet[BatchWriter[Any]] = weakref.WeakSet()


class BatchWriter(Generic[T]):
    """A sink that never waits. A thread of its own stores what it is given, in batches.

    Args:
        save: Stores one batch. It is retried, so it must be safe to repeat.
        limit: How many entries may wait.
        name: What to call it in the log.
    """

    def __init__(self, save: Callable[[list[T]], Awaitable[None]], limit: int, name: str) -> None:
        self._name = name
        self._save = save
        self._limit = limit
        reset_after_fork(self)  # the parent writes what was queued
        _writers.add(self)

    def _reset(self) -> None:
        self._changed = threading.Condition()
        self._queue: deque[T] = deque()
        self._saved = 0
        self._is_dropping = False
        self._is_stopping = False
        self._thread: threading.Thread | None = None

    def write(self, entry: T, /) -> None:
        """Queue an entry."""
        with self._changed:
            was_dropping, self._is_dropping = self._is_dropping, len(self._queue) >= self._limit
            if not self._is_dropping:
                self._queue.append(entry)
            elif not was_dropping:
                _log.warning(
                    "%d %s entries are unwritten: newer ones are lost", self._limit, self._name
                )
            self._wake()

    def flush(self, timeout: float) -> bool:
        """Wait until the entries so far are stored; false if time runs out first.

        Args:
            timeout: The most seconds to wait.
        """
        with self._changed:
            goal = self._saved + len(self._queue)
            self._wake()
            return self._changed.wait_for(lambda: self._saved >= goal, timeout)

    def stop(self, timeout: float) -> None:
        """Flush, and end the thread.

        Args:
            timeout: The most seconds to wait.
        """
        if not self.flush(timeout):
            _log.warning("%d %s entries could not be written", len(self._queue), self._name)
        with self._changed:
            self._is_stopping, thread = True, self._thread
            self._changed.notify_all()
        if thread is not None:
            thread.join(timeout)

    def _wake(self) -> None:
        self._is_stopping = False
        if self._queue and self._thread is None:
            thread = threading.Thread(
                target=self._serve, name=f"agent_adapter-{self._name}", daemon=True
            )
            thread.start()
            self._thread = thread
        self._changed.notify_all()

    def _serve(self) -> None:
        is_failing = False
        with asyncio.Runner() as runner:
            while batch := self._next_batch(is_failing):
                error = runner.run(self._failure_of(batch))
                if error is None:
                    self._forget(len(batch))
                elif not is_failing:
                    log_failure(_log, f"writing the {self._name}, which will be retried,", error)
                is_failing = error is not None

    async def _failure_of(self, batch: list[T]) -> Exception | None:
        try:
            await self._save(batch)
        except Exception as error:
            return error
        return None

    def _next_batch(self, is_retry: bool) -> list[T]:
        """Empty when the thread is to end; the next entry starts another."""
        with self._changed:
            if is_retry:
                self._changed.wait_for(lambda: self._is_stopping, _RETRY_S)
            self._changed.wait_for(lambda: self._queue or self._is_stopping, _IDLE_S)
            if self._queue and not self._is_stopping:
                return list(islice(self._queue, _BATCH))
            self._thread = None
            return []

    def _forget(self, count: int) -> None:
        with self._changed:
            for _ in range(count):
                self._queue.popleft()
            self._saved += count
            self._changed.notify_all()


class BatchedStore:
    """Gives a store that sets `_writer` the methods to wait for it, and to stop it."""

    _writer: BatchWriter[Any]

    def flush(self, timeout: float = _WAIT_S) -> bool:
        """Block until all that it was given is stored; false if time runs out first.

        Args:
            timeout: The most seconds to wait.
        """
        return self._writer.flush(timeout)

    def stop(self, timeout: float = _WAIT_S) -> None:
        """Flush, and end the thread. It also happens at exit; a later record starts it again.

        Args:
            timeout: The most seconds to wait.
        """
        self._writer.stop(timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.stop()


def _stop_all() -> None:
    for writer in list(_writers):
        writer.stop(_WAIT_S)


# By the time of `atexit`, asyncio can no longer look up a host name, and the children of
# `multiprocessing` skip it.
getattr(threading, "_register_atexit", atexit.register)(_stop_all)
