"""The store of durable runs. It keeps opaque, signed entries, and fences their writers."""

from __future__ import annotations

import builtins
from collections.abc import Sequence
from typing import Literal, Protocol, runtime_checkable

from agent_adapter._record import Record
from agent_adapter.errors import CheckpointConflict, CheckpointNotFound

RunStatus = Literal["running", "paused", "in_doubt", "failed", "done", "denied"]
FINISHED: tuple[RunStatus, ...] = ("done", "denied")


class StoredRun(Record):
    """The head of a durable run, whose history is a list of entries that only grows."""

    run_id: str
    """The id of the run."""
    owner: str = ""
    """The caller, as `ToolContext.owner` names it."""
    name: str
    """The flow's name, or the `stage` of a tool loop."""
    status: RunStatus = "running"
    """Whether it runs, waits or has ended."""
    waiting: tuple[str, ...] = ()
    """The approvals that a paused run waits for."""
    length: int = 0
    """How many entries it has."""
    seal: str = ""
    """The signature of the fields above and of every entry."""
    epoch: int = 1
    """Grows each time that a worker takes the run; only the latest one may write."""
    lease_until: float = 0.0
    """Until when its worker holds it, in seconds since 1970."""
    updated_at: float = 0.0
    """When it was last written, in seconds since 1970."""


@runtime_checkable
class CheckpointStore(Protocol):
    """Where durable runs are kept, by owner and run id. Each method is atomic."""

    async def create(self, run: StoredRun, entries: Sequence[str]) -> None:
        """Store a new run.

        Args:
            run: Its head.
            entries: Its first entries.

        Raises:
            CheckpointConflict: Its owner already has a run with that id.
        """

    async def load(self, run_id: str, *, owner: str = "") -> tuple[StoredRun, builtins.list[str]]:
        """Return a run's head, and its entries in order.

        Args:
            run_id: The id of the run.
            owner: The caller, as `ToolContext.owner` names it.

        Raises:
            CheckpointNotFound: This caller has no such run.
        """

    async def claim(
        self, run: StoredRun, *, lease_until: float, expired_by: float | None = None
    ) -> bool:
        """Add 1 to the run's epoch and set its lease, if the epoch is still that of `run`.

        Args:
            run: The head as it was read.
            lease_until: When the new lease ends, in seconds since 1970.
            expired_by: A time by which the stored lease must have ended.
        """

    async def append(self, run: StoredRun, entries: Sequence[str]) -> None:
        """Replace a run's head and add entries. Sending the same write twice changes nothing.

        Args:
            run: The new head.
            entries: The new entries, which end at `run.length`.

        Raises:
            CheckpointConflict: The stored epoch is not that of `run`.
        """

    async def list(
        self,
        status: RunStatus | None = None,
        *,
        name: str | None = None,
        run_id: str | None = None,
    ) -> builtins.list[StoredRun]:
        """The heads that match every given filter, the least recently updated first.

        Args:
            status: Keeps the runs in this state.
            name: Keeps those of this flow.
            run_id: Keeps those with this id.
        """

    async def purge(self, *, before: float | None = None, owner: str | None = None) -> int:
        """Delete the done and denied runs that match every given filter, and count them.

        Args:
            before: Takes those that had ended by this time, in seconds since 1970.
            owner: Takes those of this caller.
        """


def exists(run: StoredRun) -> CheckpointConflict:
    return CheckpointConflict(f"run {run.run_id!r} already exists: recover it, or use a new run id")


def taken_over(run: StoredRun) -> CheckpointConflict:
    return CheckpointConflict(f"another worker has taken run {run.run_id!r} over; leave it to them")


def not_found(run_id: str) -> CheckpointNotFound:
    return CheckpointNotFound(f"this store has no run {run_id!r} of that caller")
