"""Starting and stopping an app, whether or not its host sends lifespan events."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any


class Readiness:
    """What `/readyz` answers for one app; it is at `app.state.readiness`.

    Args:
        needs_lifespan: Whether the app is not ready until its lifespan has started.
    """

    def __init__(self, *, needs_lifespan: bool) -> None:
        self._needs_lifespan = needs_lifespan
        self.is_started = False
        self._is_draining = False
        self.on_drain: Callable[[bool], None] = lambda is_draining: None

    @property
    def ready(self) -> bool:
        """Whether the app has started, where it must, and is not stopping."""
        return (self.is_started or not self._needs_lifespan) and not self._is_draining

    def drain(self) -> None:
        """Answer 503 from now on, and end the event streams; calls are still served."""
        self.set_draining(True)

    def set_draining(self, is_draining: bool) -> None:
        """Say whether the process is about to stop, so that `/readyz` fails.

        Args:
            is_draining: Whether it is.
        """
        self._is_draining = is_draining
        self.on_drain(is_draining)


class Lifespan:
    """Holds `resources` open in a task of its own: a mounted app gets no lifespan events."""

    def __init__(
        self, readiness: Readiness, resources: Callable[[], AbstractAsyncContextManager[Any]]
    ) -> None:
        self._readiness = readiness
        self._resources = resources
        self._running: tuple[asyncio.Task[None], asyncio.Future[Any]] | None = None

    async def started(self) -> Any:
        """What `resources` gave; the first use on a loop starts it."""
        loop = asyncio.get_running_loop()
        running = self._running
        if running is None or running[0].done() or running[0].get_loop() is not loop:
            value = loop.create_future()
            running = self._running = (loop.create_task(self._hold(value)), value)
        return await asyncio.shield(running[1])

    async def _hold(self, value: asyncio.Future[Any]) -> None:
        try:
            async with self._resources() as opened:
                self._readiness.is_started = True
                value.set_result(opened)
                await asyncio.Event().wait()
        except Exception as error:
            if value.done():
                raise
            value.set_exception(error)
        finally:
            self._readiness.is_started = False
            value.cancel()

    @asynccontextmanager
    async def __call__(self, app: Any) -> AsyncIterator[None]:
        self._readiness.set_draining(False)
        await self.started()
        try:
            yield
        finally:
            self._readiness.drain()
            if (running := self._running) is not None:
                running[0].cancel()
                await asyncio.wait([running[0]])
