"""Going on with a parked run after its decision, once, and telling the host what came of it."""

from __future__ import annotations

import math
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Protocol

from agent_adapter import ApprovalRequest, ToolContext
from agent_adapter.approval import ApprovalStore
from agent_adapter.authoring.reviews import context_of, lapsed
from agent_adapter.authoring.runners import is_passing
from agent_adapter.errors import AdapterError, RecoveryNeedsDecision
from agent_adapter.review import FollowUp
from agent_adapter.tracing import EventSink

_MAY_STILL_PARK_S = 3600.0
_LONGEST_WAIT_S = 60.0


@dataclass(frozen=True, slots=True)
class Continued:
    """What came of a run that a `Worker` went on with."""

    name: str
    """The agent's or the flow's name, or the loop's `stage`."""
    ctx: ToolContext
    """The run's `run_id`, `thread_id`, `user_id` and `principal`."""
    result: Any = None
    """An `AgentResult`, `FlowResult` or `ToolLoopResult`. The run may be waiting again."""
    error: Exception | None = None
    """In place of a result: a failure that trying again would not mend."""


class ParkedRuns(Protocol):
    """The runs of one agent, flow or loop, for a worker."""

    name: str
    follower: str
    """The name under which its requests are followed."""

    async def needs(self, request: ApprovalRequest, ctx: ToolContext) -> bool:
        """Whether the run waits for this request, or was cut short and may have made it."""

    async def go_on(self, request: ApprovalRequest, ctx: ToolContext) -> Any:
        """The run's next result; None if another worker has it, or has taken it further."""

    async def result(self, request: ApprovalRequest, ctx: ToolContext) -> Any:
        """What `go_on` gave or would have given, from the store; None if that is not known."""


@dataclass(frozen=True, slots=True)
class Continuing:
    runs: ParkedRuns
    approvals: ApprovalStore
    sink: EventSink
    extras: dict[str, Any]
    tell: Callable[[Continued], Awaitable[None]]

    async def attend(self, follow_up: FollowUp) -> None:
        record = await self.approvals.get(follow_up.approval_id)
        record = await lapsed(self.approvals, record, self.sink)
        request, notes = record.request, follow_up.notes
        if record.decision is None:
            follow_up.due = request.expires_at or math.inf
            return
        ctx, ended = context_of(request, dict(self.extras)), None
        ctx.call_id = ctx.parent_call_id = ""
        waited_s = time.time() - record.decision.decided_at
        if is_needed := await self.runs.needs(request, ctx):
            notes["taken"] = True  # so that a crash before the host has heard is made up for
            await follow_up.save()
            ended = await self._go_on(request, ctx)
            notes["taken"] = ended is not None
        elif notes.get("taken") and (result := await self.runs.result(request, ctx)):
            ended = Continued(self.runs.name, ctx, result)
        doubts = [] if ended is None else _doubts(ended)
        if ended is not None and (not doubts or doubts != notes.get("doubts")):
            await self.tell(ended)
            notes["doubts"] = doubts
        # A quick reviewer can decide before the run has been stored as waiting.
        is_early = (
            not (ended or notes.get("taken") or record.consumed) and waited_s < _MAY_STILL_PARK_S
        )
        if doubts or is_early or (is_needed and ended is None):
            follow_up.due = time.time() + min(max(waited_s / 4, 0.2), _LONGEST_WAIT_S)
        else:  # unless its edit was refused, and it waits again
            follow_up.is_done = (await self.approvals.get(record.approval_id)).decision is not None

    async def _go_on(self, request: ApprovalRequest, ctx: ToolContext) -> Continued | None:
        try:
            result = await self.runs.go_on(request, ctx)
        except Exception as error:
            if is_passing(error) or (isinstance(error, AdapterError) and error.retryable):
                raise
            return Continued(self.runs.name, ctx, error=error)
        return None if result is None else Continued(self.runs.name, ctx, result)


def _doubts(ended: Continued) -> list[str]:
    """The calls that a person has to settle, after which the run goes on again."""
    is_doubt = isinstance(ended.error, RecoveryNeedsDecision)
    calls = getattr(ended.error, "calls", ()) if is_doubt else getattr(ended.result, "in_doubt", ())
    return [call.call_id for call in calls]
