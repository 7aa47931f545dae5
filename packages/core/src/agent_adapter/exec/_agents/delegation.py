"""What an agent tool needs of an agent that keeps its own progress."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from agent_adapter._context import ToolContext
    from agent_adapter._messages import Message
    from agent_adapter._tools._registry import Registry
    from agent_adapter.approval import ApprovalRequest
    from agent_adapter.hooks import Hook

    from .._executor import Executor
    from .frames import Frame


@dataclass(frozen=True, slots=True)
class Delegation:
    """One call of an agent tool."""

    task: str
    """What the calling model asks of the agent."""
    ctx: ToolContext
    """The run and the caller."""
    executor: Executor
    """Runs the agent's own calls."""
    conversation: tuple[Message, ...] = ()
    """For a handoff: what the user and the assistant have said so far."""
    _frame: Frame | None = field(default=None, repr=False)

    @property
    def progress(self) -> Any:
        """What this call last saved, in any process; None if it has not parked."""
        return None if self._frame is None else self._frame.progress

    async def save(self, progress: Any, waiting: Sequence[ApprovalRequest] = ()) -> None:
        """Keep this JSON with the requests that the agent waits for, or else last waited for.

        Args:
            progress: JSON data from which the agent can go on.
            waiting: The requests that it now waits for.
        """
        if (frame := self._frame) is not None:
            frame.progress = progress
            await (frame.park((), waiting) if waiting else frame.keep((), None))


class ResumableAgent(ABC):
    """An agent for `agent_tool` and `handoff` that goes on from where it parked."""

    registry: Registry
    """Its tools, among which `Executor.resume` finds a parked call's."""
    hooks: Sequence[Hook] = ()
    """What it adds to the executor's hooks, which `Executor.resume` must add too."""

    @abstractmethod
    async def answer(self, call: Delegation, /) -> str:
        """The answer. To park, `save` the progress and raise `ApprovalPending`.

        Args:
            call: The task, and any progress that was saved.
        """
