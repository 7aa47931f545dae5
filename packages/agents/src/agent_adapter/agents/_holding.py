"""Holding a thread's turn for one worker: a new one, one that was cut short, or one that waits."""

from __future__ import annotations

import copy
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from agent_adapter.authoring import to_jsonable
from agent_adapter.cache import digest
from agent_adapter.runtime import new_id, new_run_id

from ._errors import ThreadConflict
from ._journal import Journal
from ._turns import Turn


@asynccontextmanager
async def beginning(turn: Turn, input: Any) -> AsyncIterator[None]:
    """Hold a new turn. One that was cut short goes on if it had this input, or else ends."""
    try:
        if turn.thread.id:
            await end_unended(turn, asked := digest([turn.agent.name, to_jsonable(input)]))
            if turn.journal is None:
                listing = {"input": asked, "run_id": turn.caller.run_id or new_run_id()}
                turn.journal = Journal(await turn.records(), new_id(), listing)
        if turn.thread.parked is not None:
            raise ThreadConflict(
                f"an earlier turn of thread {turn.thread.id!r} still waits: resume or abandon it"
            )
        yield
    finally:
        await turn.let_go()


@asynccontextmanager
async def resuming(turn: Turn) -> AsyncIterator[None]:
    """Hold the turn that waits, once no other worker does; or find that it has `ended`."""
    try:
        while turn.journal is None and turn.ended is None:
            parked, records = turn.parked, await turn.records()
            journal = Journal(records, digest([records.key, parked.run_id, parked.progress]))
            journal.notes.update(copy.deepcopy(parked.progress.get("notes", {})))
            turn.journal = journal
            if not await journal.take(is_patient=True):
                raise _busy(turn)
            await turn.read()
            if turn.thread.parked != parked or await turn.catch_up():
                await turn.let_go()
        yield
    finally:
        await turn.let_go()


async def end_unended(turn: Turn, keep: str = "") -> bool:
    """Give up each turn that was cut short, but hold one whose input has the digest `keep`.

    True if any was given up.
    """
    passed, has_ended = set[str](), False
    while True:
        left = {id: listing for id, listing in (await turn.read()).items() if id not in passed}
        if turn.thread.parked is not None or not left:
            return has_ended
        id = min(left, key=lambda id: (left[id]["input"] == keep, id))
        journal, is_kept = Journal(await turn.records(), id, left[id]), left[id]["input"] == keep
        turn.journal = journal
        passed.add(id)
        if not await journal.take(is_patient=is_kept):
            if is_kept:
                raise _busy(turn)
        elif id in await turn.read() and turn.thread.parked is None:
            if is_kept:
                return has_ended
            await turn.give_up()
            has_ended = True
        if turn.journal is not None:
            await journal.close()
            turn.journal = None


def _busy(turn: Turn) -> ThreadConflict:
    busy = ThreadConflict(
        f"another worker is taking this turn of thread {turn.thread.id!r}: try again later"
    )
    busy.retryable = True
    return busy
