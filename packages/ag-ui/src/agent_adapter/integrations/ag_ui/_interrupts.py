"""The interrupts that wait for a client."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from time import monotonic, time
from typing import Any

from agent_adapter import Message
from agent_adapter.authoring import require_amount, require_count, reset_after_fork
from agent_adapter.errors import ApprovalNotFound, ApprovalStoreFull


@dataclass(frozen=True, slots=True)
class PendingCall:
    """A parked call, and who may answer for it in which thread."""

    interrupt_id: str
    thread_id: str
    principal: str
    run_id: str
    """The executor's run, which outlasts the client's `runId`."""
    call_id: str
    tool: str
    arguments: Mapping[str, Any] | None = field(default=None, repr=False)
    """As a reviewer sees them, with secrets masked."""
    approval_id: str = ""
    expires_at: float = 0.0
    """Seconds since the epoch; the table sets it."""
    _: KW_ONLY
    turn: tuple[Message, ...] = field(default=(), repr=False)
    """The reply that made the call, with the results of its other calls."""


class InterruptTable:
    """Open interrupts, in this process's memory. Only its owner can take one, and only once.

    Args:
        ttl: Seconds that an interrupt stays open.
        max_interrupts: The most that are open; more are refused, and none is pushed out.
        max_per_principal: The same, for one caller.
        clock: Measures `ttl`.
        wall: Tells the time that clients are given.
    """

    def __init__(
        self,
        *,
        ttl: float = 900.0,
        max_interrupts: int = 1024,
        max_per_principal: int = 64,
        clock: Callable[[], float] = monotonic,
        wall: Callable[[], float] = time,
    ) -> None:
        self.ttl = require_amount("ttl", ttl)
        self._max_interrupts = require_count("max_interrupts", max_interrupts)
        self._max_per_principal = require_count("max_per_principal", max_per_principal)
        self._clock, self._wall = clock, wall
        reset_after_fork(self)

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._open: dict[str, tuple[PendingCall, float]] = {}

    def __len__(self) -> int:
        with self._lock:
            return len(self._live())

    def add(self, calls: Sequence[PendingCall]) -> list[PendingCall]:
        """Open all of `calls` or none. Each takes the place of any other for its approval."""
        with self._lock:
            again = {call.approval_id for call in calls if call.approval_id}
            after = {k: v for k, v in self._live().items() if v[0].approval_id not in again}
            now, wall = self._clock(), self._wall()
            for call in calls:
                left = min(self.ttl, call.expires_at - wall) if call.expires_at else self.ttl
                after[call.interrupt_id] = replace(call, expires_at=wall + left), now + left
            owners = [call.principal for call, _ in after.values()]
            if len(after) > self._max_interrupts:
                raise _full("max_interrupts")
            if any(owners.count(call.principal) > self._max_per_principal for call in calls):
                raise _full("max_per_principal")
            self._open = after
            return [after[call.interrupt_id][0] for call in calls]

    def take(self, ids: Sequence[str], *, thread_id: str, principal: str) -> list[PendingCall]:
        """Close and return all of these interrupts, or none."""
        with self._lock:
            live = self._live()
            calls = [live[key][0] for key in ids if key in live]
            own = [c for c in calls if (c.thread_id, c.principal) == (thread_id, principal)]
            if len(own) < len(ids):
                raise ApprovalNotFound(
                    "resume names an interrupt that is not open in this thread: it has been "
                    "answered, or has expired; send the message again without resume"
                )
            for key in ids:
                live.pop(key, None)
            return calls

    def _live(self) -> dict[str, tuple[PendingCall, float]]:
        now = self._clock()
        self._open = {key: entry for key, entry in self._open.items() if entry[1] > now}
        return self._open


def _full(setting: str) -> ApprovalStoreFull:
    return ApprovalStoreFull(f"too many interrupts are open; answer some, or raise {setting}")
