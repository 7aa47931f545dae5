"""The SDK clients of one event loop, one for each set of credentials."""

from __future__ import annotations

import asyncio
import logging
from collections import OrderedDict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from agent_adapter.authoring import log_failure

from ._credentials import Credentials
from ._driver import Driver

_log = logging.getLogger("agent_adapter.models")
# Were a pool collected along with its model, the sockets would be finalised before it closes them.
_unclosed: dict[ClientPool, asyncio.AbstractEventLoop] = {}


@dataclass(eq=False, slots=True)
class _Held:
    client: Any
    users: int = 0


class ClientPool:
    """Keeps the `size` clients last used; an evicted one closes when its last call ends."""

    def __init__(self, driver: Driver, size: int) -> None:
        self._driver = driver
        self._size = size
        self._kept: OrderedDict[Credentials | None, _Held] = OrderedDict()
        self._evicted: set[_Held] = set()
        for pool, loop in _unclosed.copy().items():
            if loop.is_closed():
                _unclosed.pop(pool, None)
        _unclosed[self] = asyncio.get_running_loop()

    @asynccontextmanager
    async def lease(self, credentials: Credentials | None) -> AsyncIterator[Any]:
        if (held := self._kept.get(credentials)) is None:
            held = self._kept[credentials] = _Held(self._driver.open(credentials))
        self._kept.move_to_end(credentials)
        if len(self._kept) > self._size:
            self._evicted.add(self._kept.popitem(last=False)[1])
        held.users += 1
        try:
            yield held.client
        finally:
            held.users -= 1
            if idle := {other for other in self._evicted if not other.users}:
                self._evicted -= idle
                await asyncio.shield(self._close(idle))

    async def aclose(self) -> None:
        _unclosed.pop(self, None)
        everything = {*self._kept.values(), *self._evicted}
        self._kept.clear()
        self._evicted.clear()
        await self._close(everything)

    async def _close(self, clients: set[_Held]) -> None:
        for held in clients:
            try:
                await self._driver.close(held.client)
            except Exception as error:
                log_failure(_log, "closing a model's client", error)
