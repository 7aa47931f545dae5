"""Values that belong to one event loop, such as HTTP clients."""

from __future__ import annotations

import asyncio
import logging
import threading
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import suppress
from typing import Generic, TypeVar

from agent_adapter._argument_types import checks_types
from agent_adapter._logs import log_failure

from ._fork import reset_after_fork

T = TypeVar("T")
_log = logging.getLogger("agent_adapter.runtime")
# A forked child keeps the parent's values alive: finalising them would close shared sockets.
_inherited: list[object] = []


@checks_types
class LoopLocal(Generic[T]):
    """Keeps one value for each event loop, such as an async client.

    Args:
        factory: Makes the value, on its first use in a loop.
        close: Gets the value when that loop shuts down, as `asyncio.run` and `run_sync` do.
    """

    def __init__(
        self, factory: Callable[[], T], *, close: Callable[[T], Awaitable[None]] | None = None
    ) -> None:
        self._factory = factory
        self._close = close
        self._values: dict[asyncio.AbstractEventLoop, tuple[T, AsyncGenerator[None, None]]] = {}
        reset_after_fork(self)

    def _reset(self) -> None:
        if self._values:
            _inherited.append(self._values)
        self._lock = threading.Lock()
        self._values = {}

    def get(self) -> T:
        """The value of the running loop."""
        loop = asyncio.get_running_loop()
        if (known := self._values.get(loop)) is not None:
            return known[0]
        value = self._factory()
        # Starting an async generator is the one public way to hear of a loop's shutdown.
        keeper = self._keep(loop, value)
        with suppress(StopIteration):
            keeper.asend(None).send(None)
        with self._lock:
            self._values = {other: v for other, v in self._values.items() if not other.is_closed()}
            self._values[loop] = (value, keeper)
        return value

    async def aclose(self) -> None:
        """Close the running loop's value now; the next `get` makes a new one."""
        if (known := self._values.get(asyncio.get_running_loop())) is not None:
            await known[1].aclose()

    async def _keep(self, loop: asyncio.AbstractEventLoop, value: T) -> AsyncGenerator[None, None]:
        try:
            yield
        finally:
            with self._lock:
                self._values.pop(loop, None)
            try:
                if self._close is not None:
                    await self._close(value)
            except Exception as error:
                log_failure(_log, "closing a loop-local value", error)
