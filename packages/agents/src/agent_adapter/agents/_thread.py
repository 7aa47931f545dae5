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


class Thread(BaseModel):
    """One snapshot of a conversation. It holds no configuration, so it is plain JSON."""

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    format: Literal[1] = 1
    id: str = ""
    owner: str = ""
    """The `ToolContext.owner` of its user or tenant."""
    version: int = 0
    """How often it has been stored."""
    updated_at: float = 0.0
    messages: tuple[Message, ...] = Field(default=(), repr=False)
    """The finished turns, without instructions."""
    state: dict[str, Any] = Field(default_factory=dict, repr=False)
    untrusted: tuple[str, ...] = ()
    """The `untrusted` tools that any turn has read from; writes in later turns need approval."""
    parked: ParkedRun | None = None


def dumped(messages: Iterable[Message]) -> list[Any]:
    return [message.model_dump(mode="json") for message in messages]


def loaded(messages: Iterable[Any]) -> tuple[Message, ...]:
    return tuple(map(Message.model_validate, messages))
