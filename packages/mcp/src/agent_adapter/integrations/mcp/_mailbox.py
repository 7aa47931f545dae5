"""Messages for a request that another worker may be serving."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextlib import suppress

from agent_adapter.cache import digest
from agent_adapter.errors import StoreUnavailable
from agent_adapter.state import (
    Delete,
    Key,
    MemoryStateStore,
    Put,
    StateStore,
    failing_closed,
)

from ._results import Wire

Address = tuple[object, ...]
"""Its owner first, and then whatever tells it from that caller's others."""
_POLL_S = 0.25


class Mailbox:
    """A message goes straight to a waiter in this process, and otherwise through the store."""

    def __init__(self, state: Callable[[], StateStore | None]) -> None:
        self._state, self._memory = state, MemoryStateStore()
        self._waiting: dict[Address, asyncio.Future[Wire]] = {}

    @property
    def _store(self) -> StateStore:
        return self._memory if (state := self._state()) is None else state

    async def post(self, address: Address, message: Wire, ttl_s: float = 60) -> None:
        """The first message to an address stands."""
        if (waiter := self._waiting.get(address)) is None:
            with failing_closed():
                put = Put(_key(address), message, owner=str(address[0]), ttl=ttl_s)
                await self._store.commit([put])
        elif not waiter.done():
            waiter.set_result(message)

    async def has(self, address: Address) -> bool:
        if (waiter := self._waiting.get(address)) is not None and waiter.done():
            return True
        with failing_closed():
            return (await self._store.get([_key(address)])) != [None]

    async def take(self, address: Address) -> Wire | None:
        """The stored message, for only one of any who ask."""
        with failing_closed():
            (record,) = await self._store.get([_key(address)])
            if record and await self._store.commit([Delete(record.key, record.version)]):
                return dict(record.body)
        return None

    async def receive(self, address: Address, *, leave: bool = False) -> Wire:
        """Wait for a message, through any outage. With `leave`, only its coming matters."""
        waiter: asyncio.Future[Wire] = asyncio.get_running_loop().create_future()
        self._waiting[address] = waiter
        try:
            while not (await asyncio.wait([waiter], timeout=_POLL_S))[0]:
                with suppress(StoreUnavailable):
                    if leave and await self.has(address):
                        return {}
                    if not leave and (message := await self.take(address)) is not None:
                        return message
            return waiter.result()
        finally:
            if self._waiting.get(address) is waiter:
                del self._waiting[address]


def _key(address: Address) -> Key:
    return Key("mcp-message", digest(list(address)))
