"""Moving what format 1 kept in a store of its own for each kind into the state store."""

from __future__ import annotations

import asyncio
import logging
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple

from agent_adapter._digest import digest
from agent_adapter.runtime._loop_local import LoopLocal

from ._port import MAX_WRITES, Key, Put, StateStore, Write

_RECEIPT_S = 30 * 86400.0
_is_moving = ContextVar("agent_adapter.is_moving", default=False)
_log = logging.getLogger("agent_adapter.state")


class OldRecord(NamedTuple):
    """One approval, run, account, thread, key or task, as format 1 kept it."""

    id: str
    """Names it, and where it is, in a report."""
    rows: list[dict[str, Any]]
    """Its rows in the main table."""
    parts: Sequence[dict[str, Any]] = ()
    """The entries of a run, or the holds of an account."""


OldPage = tuple[list[OldRecord], Callable[[list[OldRecord]], Awaitable[None]]]
"""Some old records, and the function that deletes those of them that it is given."""
Convert = Callable[[OldRecord], Sequence[Write]]


class Migrations:
    """A back end with format 1 data has one as `migrations`, and awaits `finish` before each use.

    `read(name)` first stops the old release from changing the records of that name. Where it
    cannot stop it from making new ones, it is called again each `again_s` seconds.

    Args:
        read: Gives the old records of a name, page by page.
        again_s: How often to look for new ones; by default, never.
    """

    def __init__(
        self, read: Callable[[str], AsyncIterator[OldPage]], *, again_s: float = math.inf
    ) -> None:
        self._read, self._again_s = read, again_s
        self._names: set[str] = set()
        self._due: dict[str, tuple[float, Convert]] = {}
        self._locks = LoopLocal(asyncio.Lock)  # only to save work: movers may race

    def add(self, name: str, convert: Convert) -> None:
        """Have the records of `name` moved before the next use.

        Args:
            name: The old store's name, such as "checkpoints".
            convert: Gives the writes that make an old record anew.
        """
        if name not in self._names:
            self._due[name] = (0.0, convert)
            self._names.add(name)

    async def finish(self, state: StateStore) -> None:
        """Return once every old record that is wanted is in `state`, or is reported.

        Args:
            state: The state store.
        """
        if not self._due or _is_moving.get() or not self._now_due():
            return
        async with self._locks.get():
            moving = _is_moving.set(True)
            try:
                for name, convert in self._now_due():
                    async for records, drop in self._read(name):
                        await drop([old for old in records if await _move(state, old, convert)])
                    self._due[name] = (time.monotonic() + self._again_s, convert)
                    if self._again_s == math.inf:
                        self._due.pop(name, None)
            finally:
                _is_moving.reset(moving)

    def _now_due(self) -> list[tuple[str, Convert]]:
        now = time.monotonic()
        return [(name, convert) for name, (at, convert) in self._due.copy().items() if at <= now]


async def _move(state: StateStore, old: OldRecord, convert: Convert) -> bool:
    # A receipt stops a late mover from bringing back what has been used or purged since.
    def receipt(start: int) -> Key:
        return Key("migrated", f"{digest(old.id)}:{start}")

    try:
        writes = convert(old)
    except (ValueError, LookupError, TypeError):
        if await state.get([receipt(0)]) == [None]:  # else a rival was deleting it meanwhile
            _log.warning("%s is damaged, so it stays in format 1: mend or delete it", old.id)
        return False
    for start in range(0, len(writes), MAX_WRITES - 1):
        some = [Put(receipt(start), None, ttl=_RECEIPT_S), *writes[start : start + MAX_WRITES - 1]]
        if not await state.commit(some) and await state.get([receipt(start)]) == [None]:
            _log.warning("%s stays in format 1, since a newer record has its place", old.id)
            return False
    return True


def migrated(state: StateStore, name: str, convert: Convert) -> StateStore:
    """`state`, which from now on moves its format 1 records of `name` in before it is used.

    `convert(old)` gives the writes that make a record anew, the same ones in every process. For a
    damaged record it raises `ValueError`, `LookupError` or `TypeError`, and that is then logged
    and kept where it is. The move is safe to kill, and to race.

    Args:
        state: The state store.
        name: The old store's name, such as "checkpoints".
        convert: Gives the writes that make an old record anew.
    """
    if isinstance(migrations := getattr(state, "migrations", None), Migrations):
        migrations.add(name, convert)
    return state
