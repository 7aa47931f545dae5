"""Where a sync handler's async work runs."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import Protocol, TypeVar

from agent_adapter.runtime import run_sync

T = TypeVar("T")


class Runner(Protocol):
    """Runs async work for sync code, as a `LoopRunner` does."""

    def run(self, work: Callable[[], Awaitable[T]], *, timeout: float | None = None) -> T:
        """The result of `work`; past `timeout` it is cancelled, and `TimeoutError` is raised.

        Args:
            work: Starts the async work.
            timeout: How many seconds it may take.
        """


class RunSync:
    """A `Runner` that opens and closes an event loop each time, and its connections with it."""

    def run(self, work: Callable[[], Awaitable[T]], *, timeout: float | None = None) -> T:
        return run_sync(work, timeout=timeout)
