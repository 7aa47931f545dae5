"""What a turn has done since it began or was resumed, kept so that going on repeats none of it.

Nothing is written until the turn's first effect, which is a call of any tool but a read. From then
on, all that came before an effect is stored before it starts, and its outcome when it ends.
"""

from __future__ import annotations

import asyncio
import logging
import threading
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from typing import Any

from agent_adapter.authoring import log_failure
from agent_adapter.cache import digest
from agent_adapter.runtime import uncancelled
from agent_adapter.state import (
    Delete,
    Key,
    Lease,
    Put,
    Write,
    failing_closed,
    version_of,
    wait_for,
)

from ._errors import ThreadConflict
from ._records import OPEN, STEP, ThreadRecords
from ._thread import ParkedRun

LEASE_S = 10.0
"""How long after a worker's last sign of life another may take its turn."""
_READ_AT_ONCE = 50
_log = logging.getLogger("agent_adapter.agents")


def id_of_resumed(thread_key: str, parked: ParkedRun) -> str:
    """The id of the journal of what a turn does after this pause."""
    return digest([thread_key, parked.run_id, parked.progress])


class Journal:
    """Notes by name, in numbered records. One worker at a time writes them, under a lease.

    Args:
        records: The thread.
        id: The same for each attempt at this stretch of the turn.
        listing: For a turn that does not wait: its entry among the thread's unended turns.
    """

    def __init__(self, records: ThreadRecords, id: str, listing: Any = None) -> None:
        self.id, self.listing, self.notes = id, listing, dict[str, Any]()
        self._records, self._unsaved, self._count = records, dict[str, Any](), 0
        self.visits = Counter[str]()
        """How often each agent has begun its work at each place, in this attempt."""
        self._followed: dict[str, Callable[[], Any]] = {}
        self._key = Key("thread-lease", id)
        self._lease = Lease(records.state, self._key, ttl=LEASE_S, owner=records.owner)
        self._holding: AsyncExitStack | None = None
        self._is_listed = self._has_ended = False
        self._loop, self._writing = asyncio.get_running_loop(), threading.Lock()

    async def take(self, *, is_patient: bool) -> bool:
        """Take it over, and read it. False if its worker lives; a patient taker first waits."""
        seen = set[str]()

        async def attempt() -> bool | None:
            if await self._lease.take():
                return True
            seen.add(version_of((await self._records.state.get([self._key]))[0]))
            return False if len(seen - {""}) > 1 and not is_patient else None

        with failing_closed(), suppress(TimeoutError):
            async with asyncio.timeout(LEASE_S + 1):
                if await wait_for(attempt, every_s=0.2):
                    await self._hold()
            if self._holding is not None:
                self._is_listed = self.listing is not None
                await self._read()
        return self._holding is not None

    def set(self, name: str, value: Any) -> None:
        self.notes[name] = self._unsaved[name] = value

    @contextmanager
    def following(self, name: str, current: Callable[[], Any]) -> Iterator[None]:
        """In the block, keep `current()` under `name` whenever the notes are stored."""
        self._followed[name] = current
        try:
            yield
        finally:
            self._followed.pop(name, None)

    async def flush(self) -> None:
        """Store the new notes; it raises if it cannot, or if another worker has the turn."""
        async with self._alone():
            with failing_closed():
                return await uncancelled(self._flush())

    async def end(self, writes: Sequence[Write] = ()) -> bool:
        """Commit `writes`, which hold what came of the turn, and close the journal with them."""
        async with self._alone():
            if self._holding is None:
                self._has_ended = not writes or await self._records.state.commit(writes)
                return self._has_ended
            unlisting = await self._listing(None) if self._is_listed else []
            self._has_ended = await self._lease.commit([*writes, *unlisting], release=True)
        if self._has_ended and self._count:
            try:
                await self._records.delete(await self._records.labelled(STEP, self.id))
            except Exception as error:  # they go with the thread
                log_failure(_log, "deleting the notes of a finished turn", error)
        return self._has_ended

    async def close(self) -> None:
        """Let go of the turn, so that the next attempt need not wait."""
        self._has_ended = True
        if self._holding is not None:
            await uncancelled(self._holding.aclose())

    @property
    def is_stored(self) -> bool:
        return self._count > 0

    @property
    def is_lost(self) -> bool:
        return self._lease.lost.is_set()

    @asynccontextmanager
    async def _alone(self) -> AsyncIterator[None]:
        """Not an asyncio lock, since a sync tool's own calls run on another event loop."""

        async def acquired() -> bool | None:
            return self._writing.acquire(blocking=False) or None

        await wait_for(acquired, every_s=0.002)
        try:
            yield
        finally:
            self._writing.release()

    async def _hold(self) -> None:
        self._holding = AsyncExitStack()
        renewing = self._holding.enter_async_context(self._lease)
        if asyncio.get_running_loop() is self._loop:
            await renewing
        else:
            asyncio.run_coroutine_threadsafe(renewing, self._loop)

    async def _read(self) -> None:
        while True:
            numbers = range(self._count, self._count + _READ_AT_ONCE)
            for record in await self._records.state.get([self._step(n) for n in numbers]):
                if record is None:
                    return
                self.notes.update(record.body)
                self._count += 1

    async def _flush(self) -> None:
        for name, current in list(self._followed.items()):
            if (value := current()) != self.notes.get(name):
                self.set(name, value)
        while self._unsaved:
            if self._has_ended or self.is_lost:
                raise ThreadConflict("this turn has ended, or another worker has taken it over")
            notes, key = dict(self._unsaved), self._step(self._count)
            labels = (self._records.key, self.id)
            writes: list[Write] = [Put(key, notes, owner=self._records.owner, labels=labels)]
            if self.listing is not None and not self._is_listed:
                writes += await self._listing(self.listing)
            if self._holding is not None:
                is_made = await self._lease.commit(writes)
            elif is_made := await self._lease.take(writes):
                await self._hold()
            for name, value in notes.items() if is_made else ():
                if self._unsaved[name] is value:
                    del self._unsaved[name]
            # Or a commit that seemed to fail had arrived.
            if is_made or (await self._records.state.get([key]))[0] is not None:
                self._count, self._is_listed = self._count + 1, self.listing is not None
                if self._holding is None:
                    self._lease.lost.set()

    async def _listing(self, entry: Any) -> list[Write]:
        """The write that lists this turn among the thread's unended ones, or takes it off."""
        (old,) = await self._records.state.get([Key(OPEN, self._records.key)])
        turns = {id: other for id, other in (old.body if old else {}).items() if id != self.id}
        if turns := turns | ({} if entry is None else {self.id: entry}):
            return [self._records.put(OPEN, self._records.key, turns, old)]
        return [Delete(old.key, old.version)] if old else []

    def _step(self, number: int) -> Key:
        return Key(STEP, f"{self.id}.{number}")
