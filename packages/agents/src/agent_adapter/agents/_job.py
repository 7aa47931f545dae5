"""One piece of work for an agent, wherever it was asked for, and what came of it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from agent_adapter import ApprovalRequest, Executor, File, Image, Message, ToolContext, ToolSpec
from agent_adapter.authoring import to_jsonable
from agent_adapter.errors import ApprovalPending, RecoveryNeedsDecision, ToolError

from ._result import Status

Listener = Callable[[Any], object]


@dataclass(slots=True, kw_only=True)
class Job:
    input: Any
    executor: Executor
    ctx: ToolContext
    """Its `state` is a dict, which the agent and its tools change."""
    parts: tuple[Image | File, ...] = ()
    history: tuple[Message, ...] = ()
    earlier: Sequence[Sequence[Any]] = ()
    """In a workflow: the request, and who answered what before the one that gave `input`."""
    transfers: tuple[ToolSpec, ...] = ()
    """The ways to its parent and peers."""
    progress: dict[str, Any] = field(default_factory=dict)
    """JSON from which the job goes on. The agent keeps it up to date, even if it then fails."""
    is_top: bool = False
    """It is the whole of a turn that has a journal."""
    on_text: Listener | None = None
    on_event: Listener | None = None

    @property
    def state(self) -> dict[str, Any]:
        assert isinstance(self.ctx.state, dict)
        return self.ctx.state


@dataclass(slots=True)
class Outcome:
    output: Any = None
    status: Status = "done"
    messages: tuple[Message, ...] = ()
    """Those of this turn."""
    pending: tuple[ApprovalRequest, ...] = ()
    in_doubt: tuple[ApprovalRequest, ...] = ()
    was_streamed: bool = False

    def answer(self, agent: str) -> Any:
        """The output; any other end is raised, for the tool call or node around the agent."""
        if self.pending:
            raise ApprovalPending(*self.pending)
        if self.in_doubt:
            message = f"agent {agent!r} waits for a call that is in doubt to be settled"
            raise RecoveryNeedsDecision(message, calls=self.in_doubt)
        if self.status != "done":
            raise ToolError(f"agent {agent!r} had no answer within its max_steps", tool=agent)
        return self.output


def changes(before: Mapping[str, Any], after: Mapping[str, Any]) -> dict[str, Any]:
    """What `after` adds to the JSON `before`, or changes in it."""
    now: dict[str, Any] = to_jsonable(dict(after))
    return {key: value for key, value in now.items() if key not in before or before[key] != value}
