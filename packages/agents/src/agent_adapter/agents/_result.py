"""What a run gives back."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

from agent_adapter import ApprovalRequest, Message, Usage

from ._artifacts import Artifacts
from ._thread import Thread

Status = Literal["done", "pending", "max_steps"]


@dataclass(frozen=True, slots=True, kw_only=True)
class AgentResult:
    """Where an agent's turn ended."""

    output: Any
    """The answer, as the agent's `output_type`; None unless the status is `done`."""
    status: Status
    """Whether the turn is done, waits for a decision, or ran out of steps."""
    messages: tuple[Message, ...] = field(repr=False)
    """The conversation, with this turn as far as it came."""
    usage: Usage
    """Of this `run` or `resume`, with the agents inside it."""
    pending: tuple[ApprovalRequest, ...]
    """The requests that wait for a decision or a result, however deep."""
    in_doubt: tuple[ApprovalRequest, ...]
    """The approved calls that were cut short, and wait for `executor.settle`."""
    run_id: str
    """The id of the run."""
    thread: Thread = field(repr=False)
    """Pass it as `thread=` to go on without a store."""
    artifacts: Artifacts = field(repr=False)
    """The files of its thread."""

    @property
    def state(self) -> dict[str, Any]:
        """The thread's state."""
        return self.thread.state
