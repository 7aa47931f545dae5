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
    owner: str = ""
    name: str
    """The flow's name, or the `stage` of a tool loop."""
    status: RunStatus = "running"
    waiting: tuple[str, ...] = ()
    """The approvals that a paused run waits for."""
    length: int = 0
    """How many entries it has."""
    seal: str = ""
    """The signature of the fields above and of every entry."""
    epoch: int = 1
    """Grows each time that a worker takes the run; only the latest one may write."""
    lease_until: float = 0.0
    updated_at: float = 0.0


@runtime_checkable
class CheckpointStore(Protocol):
    """Where durable runs are kept, by owner and run id. Each method is atomic."""

    async def create(self, run: StoredRun, entries: Sequence[str]) -> None:
        """Store a new run; `CheckpointConflict` if its owner already has one with that id."""

    async def load(self, run_id: str, *, owner: str = "") -> tuple[StoredRun, builtins.list[str]]:
        """A run and its entries in order; else `CheckpointNotFound`."""

    async def claim(
        self, run: StoredRun, *, lease_until: float, expired_by: float | None = None
    ) -> bool:
        """Add 1 to the run's epoch and set its lease, if the epoch is still that of `run`.

        With `expired_by`, the stored lease must also have ended by then.
        """

    async def append(self, run: StoredRun, entries: Sequence[str]) -> None:
        """Replace the head with `run` and add `entries`, which end at `run.length`.

        It raises `CheckpointConflict` unless the stored epoch is that of `run`. Sending the same
        write twice changes nothing.
        """

    async def list(
        self,
        status: RunStatus | None = None,
        *,
        name: str | None = None,
        run_id: str | None = None,
    ) -> builtins.list[StoredRun]:
        """The heads that match every given filter, the least recently updated first."""

    async def purge(self, *, before: float | None = None, owner: str | None = None) -> int:
        """Delete the done and denied runs that match every given filter, and count them."""


def exists(run: StoredRun) -> CheckpointConflict:
    return CheckpointConflict(f"run {run.run_id!r} already exists: recover it, or use a new run id")


def taken_over(run: StoredRun) -> CheckpointConflict:
    return CheckpointConflict(f"another worker has taken run {run.run_id!r} over; leave it to them")


def not_found(run_id: str) -> CheckpointNotFound:
    return CheckpointNotFound(f"this store has no run {run_id!r} of that caller")
