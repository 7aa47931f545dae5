"""Holding something for one worker at a time, until it lets go or dies."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import Sequence
from typing import Any, Self

from agent_adapter._gate import Gate
from agent_adapter._logs import log_failure
from agent_adapter.runtime._cancelling import uncancelled

from ._port import ABSENT, Delete, Key, Put, StateStore, Write, version_of

_log = logging.getLogger("agent_adapter.state")


class Lease:
    """A record that expires unless its holder renews it, so a dead worker's lease comes free.

    `if await lease.take(): async with lease: ...` renews it in the block, and lets go after.
    Writes that go through `commit` are fenced: they fail once another worker has the lease.

    Args:
        store: The state store.
        key: Where the record is.
        ttl: For how many seconds a silent holder keeps it.
        owner: The caller, as `ToolContext.owner` names it.
        body: JSON data to keep in the record.
        labels: Labels to find the record by.
    """

    def __init__(
        self,
        store: StateStore,
        key: Key,
        *,
        ttl: float = 30.0,
        owner: str = "",
        body: Any = None,
        labels: tuple[str, ...] = (),
    ) -> None:
        self._store, self._key, self._ttl, self._owner, self._body = store, key, ttl, owner, body
        self._labels = labels
        self._versions: list[str] = []  # more than one while it is unknown which write arrived
        self._ends_at = 0.0  # by this worker's monotonic clock, at the earliest
        self._writing = Gate(1)
        self._tasks: list[asyncio.Future[None]] = []
        self.lost = asyncio.Event()
        """Set once the lease has gone to another worker, or a `ttl` has passed with no renewal."""

    async def take(self, writes: Sequence[Write] = ()) -> bool:
        """Take the lease if it is free, in one commit with `writes`.

        Args:
            writes: Are made only if the lease is taken.
        """
        put, sent_at = self._put(ABSENT), time.monotonic()
        if is_taken := await self._store.commit([put, *writes]):
            self._versions, self._ends_at = [put.version], sent_at + self._ttl
            self.lost.clear()
        return is_taken

    async def commit(self, writes: Sequence[Write] = (), *, release: bool = False) -> bool:
        """Commit `writes` and renew or release the lease; False if either could not be done.

        Args:
            writes: Are made only while the lease is held.
            release: Whether to let the lease go.
        """
        async with self._writing:
            return await uncancelled(self._commit(writes, release))

    async def __aenter__(self) -> Self:
        self._tasks = [asyncio.ensure_future(job()) for job in (self._renew, self._watch)]
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        for task in self._tasks:
            task.cancel()
        try:
            await self.commit(release=True)
        except Exception as error:  # it runs out by itself
            log_failure(_log, f"releasing a lease on a {self._key.kind}", error)

    async def _commit(self, writes: Sequence[Write], release: bool) -> bool:
        if len(self._versions) > 1:
            await self._check()
        if not self._versions:
            return False
        held = self._versions[0]
        own = Delete(self._key, held) if release else self._put(held)
        following = [own.version] if isinstance(own, Put) else []
        self._versions += following
        sent_at = time.monotonic()
        if await self._store.commit([own, *writes]):
            self._versions, self._ends_at = following, sent_at + self._ttl
            return True
        await self._check()
        return False

    async def _check(self) -> None:
        (record,) = await self._store.get([self._key])
        self._versions = [known for known in self._versions if known == version_of(record)]
        if not self._versions:
            self.lost.set()

    async def _renew(self) -> None:
        while self._versions:
            await asyncio.sleep(self._ttl / 3)
            try:
                await self.commit()
            except Exception as error:
                log_failure(_log, f"renewing a lease on a {self._key.kind}", error)

    async def _watch(self) -> None:
        # A holder that cannot reach the store must hear, too, that another may now have its work.
        while (left := self._ends_at - time.monotonic()) > 0:  # noqa: ASYNC110
            await asyncio.sleep(left)
        if self._versions:
            self.lost.set()

    def _put(self, expect: str) -> Put:
        return Put(
            self._key, self._body, expect, owner=self._owner, labels=self._labels, ttl=self._ttl
        )
