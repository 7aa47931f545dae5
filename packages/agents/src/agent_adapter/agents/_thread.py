"""A conversation as data."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from agent_adapter import ApprovalRequest, Message


class ParkedRun(BaseModel):
    """A turn that waits for a decision or a result."""

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    agent: str
    run_id: str
    waiting: tuple[ApprovalRequest, ...] = ()
    progress: dict[str, Any] = Field(default_factory=dict, repr=False)
    id: str = ""
    """Tells it from the thread's other turns, and stays the same if it waits again."""
    asked: str = Field(default="", repr=False)
    """A digest of its input."""


class Thread(BaseModel):
    """One snapshot of a conversation. It holds no configuration, so it is plain JSON."""

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    format: Literal[1] = 1
    """The version of its stored form."""
    id: str = ""
    """The conversation's id."""
    owner: str = ""
    """The `ToolContext.owner` of its user or tenant."""
    version: int = 0
    """How often it has been stored."""
    updated_at: float = 0.0
    """When it was stored, in seconds since 1970."""
    messages: tuple[Message, ...] = Field(default=(), repr=False)
    """The finished turns, without instructions."""
    state: dict[str, Any] = Field(default_factory=dict, repr=False)
    """The data that tools and callbacks share across its turns."""
    untrusted: tuple[str, ...] = ()
    """The `untrusted` tools that any turn has read from; writes in later turns need approval."""
    parked: ParkedRun | None = None
    """The turn that has waited longest."""
    parked_later: tuple[ParkedRun, ...] = ()
    """Further turns that wait, after `parked`."""
    mentioned: tuple[str, ...] = Field(default=(), repr=False)
    """The ids of the waiting turns that `messages` tell of, since later turns follow them."""

    @property
    def waiting(self) -> tuple[ParkedRun, ...]:
        """Every turn that waits, oldest first."""
        return () if self.parked is None else (self.parked, *self.parked_later)

    def waiting_for(self, approval_id: str) -> ParkedRun | None:
        """The turn that waits for this request.

        Args:
            approval_id: The id of the request for approval.
        """
        asking = (p for p in self.waiting if approval_id in [r.approval_id for r in p.waiting])
        return next(asking, None)


def parked_as(thread: Thread, old: ParkedRun | None) -> ParkedRun | None:
    """Where the turn that waited as `old` stands in `thread`; None if it has ended."""
    return next((p for p in thread.waiting if old is not None and p.id == old.id), None)


def with_parked(thread: Thread, old: ParkedRun | None, new: ParkedRun | None) -> Thread:
    """`thread` with the waiting turn `new` in place of `old`."""
    turns = [new if old and p.id == old.id else p for p in thread.waiting] + [None if old else new]
    kept = tuple(parked for parked in turns if parked is not None)
    left = tuple(id for id in thread.mentioned if new or not old or id != old.id)
    update = {"parked": kept[0] if kept else None, "parked_later": kept[1:], "mentioned": left}
    return thread.model_copy(update=update)


def dumped(messages: Iterable[Message]) -> list[Any]:
    return [message.model_dump(mode="json") for message in messages]


def loaded(messages: Iterable[Any]) -> tuple[Message, ...]:
    return tuple(map(Message.model_validate, messages))
