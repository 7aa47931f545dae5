"""Flows for a durable engine, whose activities each run one superstep."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NoReturn, cast
from urllib.parse import quote

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from agent_adapter import Principal, ToolContext
from agent_adapter.authoring import Record, checks_types, log_failure, to_jsonable
from agent_adapter.authoring.runners import FINISHED, RunLog, fields_of, is_passing
from agent_adapter.errors import (
    AdapterError,
    CheckpointNotFound,
    ConfigError,
    RecoveryNeedsDecision,
    StoreUnavailable,
)

from . import _answers, _starts
from ._builder import Flow
from ._driver import drive
from ._runner import FlowRunner

if TYPE_CHECKING:
    from agent_adapter.approval import ApprovalRequest

    from ._position import FlowResult

_log = logging.getLogger("agent_adapter.flow")
_IN_DOUBT = "the call is in doubt: settle it, then notify the run"


class RunIdentity(Record):
    """Who a run acts for. It is part of the run's key, so each step must give the same."""

    user_id: str = ""
    """The end user."""
    thread_id: str = ""
    """The conversation's id."""
    principal: str = ""
    """The id of the authenticated caller."""

    def context(self, run_id: str) -> ToolContext:
        """The context of this caller's run.

        Args:
            run_id: The id of the run.
        """
        principal = Principal(self.principal) if self.principal else None
        return ToolContext(
            run_id, thread_id=self.thread_id, user_id=self.user_id, principal=principal
        )

    def workflow_id(self, run_id: str) -> str:
        """The engine's id for the run, which keeps two callers with one run id apart.

        Args:
            run_id: The id of the run.
        """
        owner = self.context(run_id).owner
        return (
            f"{quote(owner, safe=':')}/{quote(run_id, safe='')}"
            if owner
            else quote(run_id, safe="")
        )


class PendingApproval(Record):
    """What a paused run waits for, without the arguments, which stay out of an engine's history."""

    approval_id: str
    """The id of the request for approval."""
    kind: Literal["tool", "node", "question"]
    """Whether a tool's call, a node or a question waits."""
    tool: str
    """The name of the tool or the node."""
    node: str = ""
    """The node that it waits in."""
    hint: str = ""
    """Why it asks."""


class ApprovalNotice(Record):
    """Wakes a paused run to look in the approval store. It decides nothing."""

    approval_id: str
    """The id of the request for approval."""


class FlowStepReport(Record):
    """Where a run stands after a step."""

    run_id: str
    """The id of the run."""
    flow: str
    """The flow's name."""
    status: Literal["running", "paused", "done", "denied", "failed"]
    """Whether it goes on, waits or has ended."""
    steps: int = 0
    """How many supersteps it has taken."""
    state: dict[str, Any] | None = None
    """Its last state, once it is done or denied."""
    pending: PendingApproval | None = None
    """What it waits for, while it is paused."""
    denied_at: str | None = None
    """The node at which it was denied."""
    error_kind: str = ""
    """Why it failed. The message, which a tool may have written, is only in the worker's log."""


@checks_types
class DurableFlows:
    """The flows that an engine's worker can run, on a runner with a checkpoint store.

    The run itself is in that store and decisions are in the approval store, so an engine may
    repeat any step.

    Args:
        runner: Runs the steps.
        flows: What the worker can run.

    Raises:
        ConfigError: Two flows have the same name, or the runner keeps no runs.
    """

    def __init__(self, runner: FlowRunner, flows: Sequence[Flow[Any]]) -> None:
        self.runner, self._kept = runner, runner.driving.durable()
        self._flows = {flow.name: flow for flow in flows}
        if len(self._flows) != len(flows):
            raise ConfigError("each flow of a worker needs a name of its own")
        for flow in flows:
            runner.driving.graph(flow)

    async def advance(
        self,
        flow: str,
        run_id: str,
        state: Mapping[str, Any] | None = None,
        identity: RunIdentity | None = None,
        *,
        only_if_free: bool = False,
    ) -> FlowStepReport:
        """Run the next superstep. A paused run goes on only if it has a decision.

        A failure of the run is a report too. An error is raised only for what passes, so let the
        engine retry it.

        Args:
            flow: The flow's name.
            run_id: The id of the run.
            state: The first state, which counts only if the run is new.
            identity: Who the run acts for.
            only_if_free: Raises if another worker is in the middle of the run.

        Raises:
            StoreUnavailable: A store failed during the step.
        """
        ctx = (identity or RunIdentity()).context(run_id)
        try:
            return _report(flow, await self._step(flow, ctx, state, only_if_free))
        except RecoveryNeedsDecision as error:
            pending = _pending(error.calls[0], _IN_DOUBT) if error.calls else None
            return FlowStepReport(run_id=run_id, flow=flow, status="paused", pending=pending)
        except AdapterError as error:
            _log.warning("a step of run %r failed: %s", run_id, error)
            if not is_passing(error):
                return FlowStepReport(
                    run_id=run_id, flow=flow, status="failed", error_kind=error.kind
                )
        except Exception as error:
            # An engine keeps an error's text in its history, and a store's may hold its address.
            log_failure(_log, f"a step of run {run_id!r}", error)
        raise StoreUnavailable(f"a store failed during a step of run {run_id!r}")

    async def _step(
        self, name: str, ctx: ToolContext, state: Mapping[str, Any] | None, only_if_free: bool
    ) -> FlowResult[Any]:
        if (flow := self._flows.get(name)) is None:
            raise ConfigError(f"this worker has no flow {name!r}, only {list(self._flows)}")
        runner, graph = self.runner, flow.graph()
        try:
            log = await RunLog.read(self._kept, ctx.run_id, ctx.owner)
        except CheckpointNotFound:
            if state is None:  # another identity's run, or a purged one, must not start afresh
                raise
            return await runner.advance(flow, state, ctx=ctx)
        start = _starts.from_log(graph, runner.driving.rules, log, None)
        if start.ctx.thread_id != ctx.thread_id:
            raise ConfigError(f"run {ctx.run_id!r} belongs to another thread")
        stands = _starts.stored_result(start, log)
        waiting = stands.checkpoint.waiting if stands.checkpoint else ()
        if log.head.status in FINISHED or not await _answers.has_an_answer(
            runner.driving.rules, start, waiting
        ):
            return stands
        # By default at once: the engine gave the last attempt up, and fencing stops it.
        start = await runner.driving.take(graph, log, None, only_if_free)
        return await drive(runner.driving.rules, start, runner.driving.port, one_step=True)


def portable_state(state: BaseModel | Mapping[str, Any]) -> dict[str, Any]:
    """A first state as JSON for an engine. A secret is refused: the history would keep it.

    Args:
        state: The state that a run is to start with.

    Raises:
        ConfigError: It holds a secret, or is not JSON.
    """

    def refuse(secret: object) -> NoReturn:
        raise ConfigError("an engine keeps a run's first state: load secrets inside a node instead")

    fields = fields_of(state if isinstance(state, BaseModel) else dict(state), refuse)
    try:
        portable: dict[str, Any] = to_jsonable_python(fields)
    except ValueError as error:
        raise ConfigError("an engine's first state must be JSON") from error
    return portable


def _pending(request: ApprovalRequest, hint: str) -> PendingApproval:
    place = request.call_id if request.kind == "node" else request.caller.parent_call_id
    return PendingApproval(
        approval_id=request.approval_id or request.call_id,
        kind=request.kind,
        tool=request.tool,
        node="/".join(part.partition(".")[2] for part in place.split("/")[1:]),
        hint=hint,
    )


def _report(flow: str, result: FlowResult[Any]) -> FlowStepReport:
    return FlowStepReport(
        run_id=result.run_id,
        flow=flow,
        status=cast(Any, result.status),
        steps=result.steps,
        state=to_jsonable(result.state) if result.status in FINISHED else None,
        pending=None if result.pending is None else _pending(result.pending, result.pending.hint),
        denied_at=result.denied_at,
    )
