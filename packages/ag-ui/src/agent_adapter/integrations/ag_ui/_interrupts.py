"""The interrupts that wait for a client."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from time import monotonic, time
from typing import Any, Self

from agent_adapter import Message, Principal, ToolContext
from agent_adapter.authoring import checks_types, require_amount, require_count, to_jsonable
from agent_adapter.cache import digest
from agent_adapter.errors import ApprovalNotFound, ApprovalStoreFull
from agent_adapter.runtime import new_id
from agent_adapter.state import (
    Delete,
    Key,
    MemoryStateStore,
    Put,
    Record,
    StateStore,
    Write,
    failing_closed,
    scan,
    update,
    version_of,
)

_OPEN, _PAUSE = "ag-ui-open", "ag-ui-pause"
_Open = dict[str, dict[str, Any]]
"""One caller's open interrupts by id. Each names the record of its pause, which has the rest."""


@dataclass(frozen=True, slots=True)
class PendingCall:
    """A parked call, and who may answer for it in which thread."""

    interrupt_id: str
    """The id by which the front end answers."""
    thread_id: str
    """The conversation's id."""
    principal: str
    """The authenticated caller's id."""
    run_id: str
    """The executor's run, which outlasts the client's `runId`."""
    call_id: str
    """The call's id."""
    tool: str
    """The tool's name."""
    arguments: Mapping[str, Any] | None = field(default=None, repr=False)
    """As a reviewer sees them, with secrets masked."""
    approval_id: str = ""
    """The id of the request for approval."""
    expires_at: float = 0.0
    """Seconds since the epoch; the table sets it."""
    _: KW_ONLY
    turn: tuple[Message, ...] = field(default=(), repr=False)
    """The reply that made the call, with the results of its other calls."""
    is_question: bool = False
    """The tool has asked its user something, and waits for no approval."""


@checks_types
class InterruptTable:
    """Open interrupts. Only its owner can take one, and only once.

    A bridge keeps them in its executor's state store, or else in this process's memory.

    Args:
        ttl: Seconds that an interrupt stays open.
        max_interrupts: The most that are open; more are refused, and none is pushed out.
        max_per_principal: The same, for one caller.
        clock: Measures `ttl` in memory; a state store has its own.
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
        self._wall = wall
        self.state: StateStore = MemoryStateStore(clock=clock)

    def on(self, state: StateStore) -> Self:
        """A table with these limits, whose interrupts are in `state`.

        Args:
            state: The state store that workers share.
        """
        table = copy.copy(self)
        table.state = state
        return table

    async def add(self, calls: Sequence[PendingCall]) -> list[PendingCall]:
        """Open all of one pause's `calls` or none. Each replaces any other for its approval.

        Args:
            calls: The calls that wait.
        """
        wall, principal, pause = self._wall(), calls[0].principal, Key(_PAUSE, new_id())
        opened = [
            replace(call, expires_at=min(wall + self.ttl, call.expires_at or math.inf))
            for call in calls
        ]
        again = {call.approval_id for call in calls if call.approval_id}
        turn = [message.model_dump(mode="json") for message in calls[0].turn]
        body = {"turn": turn, "calls": {call.interrupt_id: _dumped(call) for call in opened}}

        def plan(old: Record | None) -> tuple[list[Write], None]:
            own = {id: it for id, it in _live(old, now).items() if it["approval"] not in again}
            for call in opened:
                own[call.interrupt_id] = {
                    "pause": pause.id,
                    "thread": digest(call.thread_id),
                    "approval": call.approval_id,
                    "ends": now + call.expires_at - wall,
                }
            if others + len(own) > self._max_interrupts:
                raise _full("max_interrupts")
            if len(own) > self._max_per_principal:
                raise _full("max_per_principal")
            kept = Put(pause, body, owner=_owner(principal), ttl=self.ttl)
            return [kept, *self._writes(principal, old, own)], None

        with failing_closed():
            now, key, others = await self.state.now(), _key(principal), 0
            async for record in scan(self.state, _OPEN):
                others += len(_live(record, now)) if record.key != key else 0
            await update(self.state, [key], plan)
        return opened

    async def take(
        self, ids: Sequence[str], *, thread_id: str, principal: str
    ) -> list[PendingCall]:
        """Close and return all of these interrupts, or none.

        Args:
            ids: The ids of the interrupts.
            thread_id: The conversation's id.
            principal: The authenticated caller's id.
        """

        def plan(old: Record | None) -> tuple[list[Write], _Open]:
            own = _live(old, now)
            if any(own.get(id, {}).get("thread") != digest(thread_id) for id in ids):
                raise _not_open()
            left = {id: entry for id, entry in own.items() if id not in ids}
            return self._writes(principal, old, left), own

        with failing_closed():
            now, key = await self.state.now(), _key(principal)
            # Read first, so that an outage in between leaves them open.
            own = plan((await self.state.get([key]))[0])[1]
            names = list({own[id]["pause"] for id in ids})
            found = await self.state.get([Key(_PAUSE, name) for name in names])
            pauses = {record.key.id: record.body for record in found if record}
            if len(pauses) < len(names):
                raise _not_open()
            await update(self.state, [key], plan)
        turns = {k: tuple(map(Message.model_validate, body["turn"])) for k, body in pauses.items()}
        return [
            PendingCall(**pauses[name]["calls"][id], turn=turns[name])
            for id, name in ((id, own[id]["pause"]) for id in ids)
        ]

    def _writes(self, principal: str, old: Record | None, own: _Open) -> list[Write]:
        if not own:
            return [Delete(old.key, old.version)] if old else []
        return [Put(_key(principal), own, version_of(old), owner=_owner(principal), ttl=self.ttl)]


def _key(principal: str) -> Key:
    return Key(_OPEN, digest(principal))


def _owner(principal: str) -> str:
    return ToolContext(
        user_id=principal, principal=Principal(principal) if principal else None
    ).owner


def _live(record: Record | None, now: float) -> _Open:
    return {
        id: entry for id, entry in (record.body if record else {}).items() if entry["ends"] > now
    }


def _dumped(call: PendingCall) -> Any:
    return to_jsonable({f.name: getattr(call, f.name) for f in fields(call) if f.name != "turn"})


def _not_open() -> ApprovalNotFound:
    return ApprovalNotFound(
        "resume names an interrupt that is not open in this thread: it has been answered, or has "
        "expired; send the message again without resume"
    )


def _full(setting: str) -> ApprovalStoreFull:
    return ApprovalStoreFull(f"too many interrupts are open; answer some, or raise {setting}")
