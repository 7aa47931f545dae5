"""Reading, changing and committing records, again if another writer came between."""

from __future__ import annotations

import asyncio
import logging
import random
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from agent_adapter._control_flow import is_control_flow
from agent_adapter._gate import Gate, Turns
from agent_adapter._logs import log_failure
from agent_adapter.errors import AdapterError, StoreUnavailable, Unavailable

from ._port import Key, Record, StateStore, Write

T = TypeVar("T")

Change = Callable[[bool], Awaitable[tuple[Sequence[Write], T]]]
"""`await change(is_retry)` reads what it needs, and gives its writes and what they come to.

It raises to refuse. On a retry it must read afresh; the first time it may trust what it knows.
"""

_MOST_ATTEMPTS = 500
_turns = Turns()
_log = logging.getLogger("agent_adapter.state")


class NotYet(Unavailable):
    """A change cannot be made now. The executor awaits `wait()`, and then tries it again.

    Args:
        wait: Returns when the change is worth another try.
    """

    def __init__(self, wait: Callable[[], Awaitable[None]]) -> None:
        super().__init__("the call has to wait for others to end: try again")
        self.wait = wait


@contextmanager
def failing_closed(what: str = "the state store") -> Iterator[None]:
    """Turn a foreign exception into `StoreUnavailable`, which withholds its text.

    Args:
        what: What is being used, for the error.

    Raises:
        StoreUnavailable: The block raised an exception that is not ours.
    """
    try:
        yield
    except Exception as error:
        if isinstance(error, AdapterError) or is_control_flow(error):
            raise
        log_failure(_log, what, error)
        message = f"{what} failed with {type(error).__name__}: try again once it is back"
        raise StoreUnavailable(message) from error


async def commit_all(store: StateStore, changes: Sequence[Change[T]]) -> list[T]:
    """Make `changes` in one commit, and return what each came to.

    Args:
        store: The state store.
        changes: Each reads what it needs and returns its writes. It is run again after a conflict.

    Raises:
        StoreUnavailable: The store failed, or other writers kept getting there first.
    """
    expected: dict[Key, str] = {}
    turn: Gate | None = None
    try:
        for attempt in range(_MOST_ATTEMPTS):
            planned = [await change(attempt > 0) for change in changes]
            writes = [write for writes, _ in planned for write in writes]
            if not writes or await store.commit(writes):
                return [value for _, value in planned]
            before, expected = expected, {w.key: getattr(w, "expect", "") for w in writes}
            if turn is None and (busy := [k for k in before if before[k] != expected.get(k)]):
                # The writers of a busy record queue up, or each would fail once for each other.
                await (gate := _turns.at((id(store), min(busy)))).acquire()
                turn = gate
            elif attempt:  # the first try may only have trusted an old read
                await asyncio.sleep(random.uniform(0, min(0.002 * attempt, 0.05)))
    finally:
        if turn is not None:
            turn.release()
    raise StoreUnavailable("other writers keep changing the same records: try again")


async def update(
    store: StateStore,
    keys: Sequence[Key],
    plan: Callable[..., tuple[Sequence[Write], T]],
) -> T:
    """Commit the writes of `plan(*records under keys)`, and return the value that it gave.

    Args:
        store: The state store.
        keys: The records to read.
        plan: Gets each record or None. It is run again after a conflict.
    """

    async def change(is_retry: bool) -> tuple[Sequence[Write], T]:
        return plan(*await store.get(keys))

    return (await commit_all(store, [change]))[0]


async def scan(
    store: StateStore,
    kind: str,
    *,
    owner: str | None = None,
    label: str | None = None,
    after: str | None = None,
    step: int = 100,
) -> AsyncIterator[Record]:
    """Every record that `find` matches, in order, read `step` at a time.

    Args:
        store: The state store.
        kind: The kind of the records.
        owner: Keeps those of this caller.
        label: Keeps those with this label.
        after: Where to start, as for `find`.
        step: How many to read at once.
    """
    while True:
        page = await store.find(kind, owner=owner, label=label, after=after, limit=step)
        for record in page.records:
            yield record
        if (after := page.after) is None:
            return


async def wait_for(check: Callable[[], Awaitable[T | None]], *, every_s: float = 1.0) -> T:
    """Return the first value of `check()` that is not None. Bound it with `asyncio.timeout`.

    Args:
        check: Looks for what is awaited.
        every_s: The seconds between checks, once the first quick ones are over.
    """
    pause = min(0.01, every_s)
    while (value := await check()) is None:
        await asyncio.sleep(pause)
        pause = min(pause * 1.5, every_s)
    return value
