"""Holding a thread's turn for one worker: a new one, one that was cut short, or one that waits."""

from __future__ import annotations

import copy
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from agent_adapter.runtime import new_id, new_run_id

from ._errors import ThreadConflict
from ._journal import Journal, id_of_resumed
from ._thread import parked_as
from ._turns import Turn, digest_of_input


@asynccontextmanager
async def beginning(turn: Turn, input: Any) -> AsyncIterator[None]:
    """Hold a new turn. One that was cut short goes on if it had this input, or else ends.

    If the thread's latest turn had this input and waits, `turn.own` is that one.
    """
    try:
        if turn.thread.id:
            await end_unended(turn, digest_of_input(turn.agent.name, input))
        if turn.thread.waiting and turn.journal is None:
            last, asked = turn.thread.waiting[-1], digest_of_input(turn.agent.name, input)
            turn.own = (
                last if last.asked == asked and last.id not in turn.thread.mentioned else None
            )
            if turn.own is None:
                await turn.move_on()
        if turn.thread.id and turn.journal is None and turn.own is None:
            run_id = turn.caller.run_id or new_run_id()
            listing = {"input": digest_of_input(turn.agent.name, input), "run_id": run_id}
            listing["thread_id"] = turn.thread.id  # until its first turn ends, it has no snapshot
            turn.journal = Journal(await turn.records(), new_id(), listing)
        yield
    finally:
        await turn.let_go()


@asynccontextmanager
async def resuming(turn: Turn) -> AsyncIterator[None]:
    """Hold the turn that waits, once no other worker does; or find that it has `ended`."""
    try:
        while turn.journal is None and turn.ended is None:
            parked, records = turn.parked, await turn.records()
            journal = Journal(records, id_of_resumed(records.key, parked))
            journal.notes.update(copy.deepcopy(parked.progress.get("notes", {})))
            turn.journal = journal
            if not await journal.take(is_patient=True):
                raise _busy(turn)
            await turn.read()
            turn.own = parked_as(turn.thread, parked)
            if turn.own != parked or await turn.catch_up():
                await turn.let_go()
        yield
    finally:
        await turn.let_go()


@asynccontextmanager
async def taking_over(turn: Turn, run_id: str) -> AsyncIterator[bool]:
    """Hold the turn of this run that was cut short; false if there is none, or it has a worker."""
    try:
        unended = await turn.read()
        if id := next((id for id, it in unended.items() if it["run_id"] == run_id), ""):
            turn.journal = Journal(await turn.records(), id, unended[id])
        is_held = turn.journal is not None and await turn.journal.take(is_patient=False)
        yield is_held and id in await turn.read()
    finally:
        await turn.let_go()


async def end_unended(turn: Turn, keep: str = "") -> bool:
    """Give up each turn that was cut short, but hold one whose input has the digest `keep`.

    True if any was given up.
    """
    passed, has_ended = set[str](), False
    while True:
        left = {id: listing for id, listing in (await turn.read()).items() if id not in passed}
        if not left:
            return has_ended
        id = min(left, key=lambda id: (left[id]["input"] == keep, id))
        journal, is_kept = Journal(await turn.records(), id, left[id]), left[id]["input"] == keep
        turn.journal = journal
        passed.add(id)
        if not await journal.take(is_patient=is_kept):
            if is_kept:
                raise _busy(turn)
        elif id in await turn.read():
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
