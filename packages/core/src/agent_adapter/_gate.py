"""A semaphore that works across threads and event loops."""

from __future__ import annotations

import asyncio
import threading
from collections import OrderedDict
from collections.abc import Hashable
from weakref import WeakValueDictionary

from agent_adapter.runtime._fork import reset_after_fork


class Gate:
    """Lets some holders through at once. The rest wait in order of arrival.

    Args:
        size: How many may hold it at once.
    """

    __slots__ = ("__weakref__", "_free", "_lock", "_waiting")

    def __init__(self, size: int) -> None:
        self._free = size
        self._lock = threading.Lock()
        self._waiting: OrderedDict[asyncio.Future[None], None] = OrderedDict()

    def try_acquire(self) -> bool:
        """Take a place if one is free, and return whether one was."""
        with self._lock:
            if not self._free:
                return False
            self._free -= 1
            return True

    async def acquire(self) -> None:
        with self._lock:
            if self._free:
                self._free -= 1
                return
            turn = asyncio.get_running_loop().create_future()
            self._waiting[turn] = None
        try:
            await turn
        except BaseException:
            with self._lock:
                was_given_a_place = turn not in self._waiting
                self._waiting.pop(turn, None)
            if was_given_a_place and not turn.get_loop().is_closed():
                self.release()
            raise

    async def __aenter__(self) -> None:
        await self.acquire()

    async def __aexit__(self, *exc_info: object) -> None:
        self.release()

    def release(self) -> None:
        with self._lock:
            while self._waiting:
                turn, _ = self._waiting.popitem(last=False)
                try:
                    turn.get_loop().call_soon_threadsafe(_wake, turn)
                except RuntimeError:  # that waiter's loop is closed
                    continue
                return
            self._free += 1


def _wake(turn: asyncio.Future[None]) -> None:
    if not turn.done():
        turn.set_result(None)


class Turns:
    """A gate for one holder under each key, which exists only while somebody uses it."""

    def __init__(self) -> None:
        reset_after_fork(self)

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._gates: WeakValueDictionary[Hashable, Gate] = WeakValueDictionary()

    def at(self, key: Hashable) -> Gate:
        """Use it as `async with turns.at(key):`.

        Args:
            key: What to take turns at. Those with other keys do not wait.
        """
        with self._lock:
            if (gate := self._gates.get(key)) is None:
                gate = self._gates[key] = Gate(1)
            return gate
