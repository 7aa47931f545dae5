"""The runner: the public face of flows."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypedDict, TypeVar

from pydantic import BaseModel

from agent_adapter import ToolContext
from agent_adapter.authoring import checks_types, require_count, require_type
from agent_adapter.authoring.runners import (
    DEFAULT_LEASE_S,
    Durability,
    RunLog,
    checked_key,
    checkpoints_on,
)
from agent_adapter.errors import AdapterError, CheckpointConflict
from agent_adapter.exec import Executor
from agent_adapter.models import LLMPort
from agent_adapter.tracing import SinkHub

from . import _answers, _saving, _starts
from ._builder import Flow
from ._codec import Codec
from ._driver import drive, result_at
from ._driving import Driving
from ._position import FlowCheckpoint, FlowResult
from ._run import Rules

if TYPE_CHECKING:
    from agent_adapter import Principal
    from agent_adapter.approval import ApprovalDecision, ApprovalPort
    from agent_adapter.exec.checkpoints import CheckpointStore
    from agent_adapter.hooks import Hook
    from agent_adapter.tracing import EventSink


S = TypeVar("S", bound=BaseModel)
_log = logging.getLogger("agent_adapter.flow")


class RunnerOptions(TypedDict, total=False):
    """The keywords of `FlowRunner` that a framework's `compile_flow` hands on."""

    approval: ApprovalPort | None
    """Decides pauses and calls, in place of the executor's port."""
    hooks: Sequence[Hook]
    """Run on top of the executor's own."""
    sink: EventSink | None
    """Also gets the run's events."""
    concurrency: int | None
    """How many nodes of a step, and items of a `Map`, run at once."""
    seal_encoder: Callable[[object], object] | None
    """Gets each state field's value before it is stored, to make it JSON."""
    seal_decoder: Callable[[str, object], object] | None
    """Gets each field's name and stored value, to undo that."""
    trace_state: bool
    """Whether each node's updates go in its `node.finish` event."""
    lease_s: float
    """For how many seconds a silent worker keeps a run."""


@checks_types
class FlowRunner:
    """Runs flows, with each of their calls going through `executor`.

    Args:
        executor: Its hooks, ledger, cache and sinks apply to the nodes too.
        approval: Decides pauses and gated calls, in place of the executor's port.
        hooks: On top of the executor's.
        sink: Receives the events of these runs, besides the executor's sinks.
        max_steps: The most supersteps of a run, and of each sub-flow in it.
        concurrency: How many nodes of a step, and items of a `Map`, run at once.
        model: What `node_model` gives to nodes.
        checkpoint_key: Signs checkpoints; at least 16 secret bytes.
        seal_encoder: Gets each state field's value before it is stored, to make it JSON.
        seal_decoder: Gets each field's name and stored value, to undo that.
        trace_state: Put each node's updates in its `node.finish` event.
        checkpoints: Makes runs durable. With a key alone, they go in the executor's `state=`.
        lease_s: How long after a worker's last sign of life others may take its runs.
    """

    def __init__(
        self,
        executor: Executor,
        *,
        approval: ApprovalPort | None = None,
        hooks: Sequence[Hook] = (),
        sink: EventSink | None = None,
        max_steps: int = 100,
        concurrency: int | None = None,
        model: LLMPort | None = None,
        checkpoint_key: bytes | None = None,
        seal_encoder: Callable[[object], object] | None = None,
        seal_decoder: Callable[[str, object], object] | None = None,
        trace_state: bool = False,
        checkpoints: CheckpointStore | None = None,
        lease_s: float = DEFAULT_LEASE_S,
    ) -> None:
        require_type("executor", executor, Executor)
        self.executor = executor.derive(hooks=hooks, approval=approval)
        if sink is not None:
            self.executor.setup.hub = SinkHub(executor.sink, (sink,))
        if checkpoints is None and checkpoint_key is not None and executor.setup.keeps_runs:
            checkpoints = checkpoints_on(executor.setup)
        self.checkpoints = checkpoints
        self._port, self._key = approval, checkpoint_key
        self._kept = (
            None if checkpoints is None else Durability.of(checkpoints, checkpoint_key, lease_s)
        )
        self._rules = Rules(
            executor=self.executor,
            max_steps=require_count("max_steps", max_steps),
            concurrency=None if concurrency is None else require_count("concurrency", concurrency),
            model=model,
            codec=Codec(seal_encoder, seal_decoder),
            trace_state=trace_state,
        )
        self.driving = Driving(self._rules, self._kept, self._port)
        """For workers and engines."""

    @checks_types
    async def run(
        self,
        flow: Flow[S],
        state: S | Mapping[str, Any] | None = None,
        ctx: ToolContext | None = None,
        *,
        key: str = "",
    ) -> FlowResult[S]:
        """Run a flow until it is done, paused or denied.

        Args:
            flow: The flow.
            state: The first state, or its fields.
            ctx: The run and the caller.
            key: With the same run id and key, a second run's calls have the same ids as the
                first's.

        Raises:
            FlowDefinitionError: The flow's graph is invalid.
            FlowError: A node failed. The cause is in `__cause__`.
        """
        start = await _starts.beginning(
            self.driving.graph(flow), self._rules, self._kept, state, ctx, key
        )
        return await drive(self._rules, start, self._port)

    @checks_types
    async def resume(
        self,
        flow: Flow[S],
        checkpoint: FlowCheckpoint,
        decision: ApprovalDecision | bool | None = None,
        *,
        approval_id: str = "",
        decided_by: str | Principal = "",
        ctx: ToolContext | None = None,
    ) -> FlowResult[S]:
        """Go on with a paused run, as its caller. A checkpoint can be resumed once.

        Args:
            flow: The flow; it may have gained nodes and fields since.
            checkpoint: From the paused result, or from `load_checkpoint`.
            decision: The answer to `checkpoint.pending`; None uses those in the approval store.
            approval_id: Another of `checkpoint.waiting` that `decision` is for.
            decided_by: The reviewer's name, or a `Principal`, whose `groups` claim counts.
            ctx: Supplies `extras`, which is never stored.
        """
        return await self._go_on(flow, checkpoint, decision, approval_id, decided_by, ctx, False)

    async def advance(
        self,
        flow: Flow[S],
        start: FlowCheckpoint | S | Mapping[str, Any] | None,
        decision: ApprovalDecision | bool | None = None,
        *,
        approval_id: str = "",
        ctx: ToolContext | None = None,
    ) -> FlowResult[S]:
        """Take one superstep of `run` or `resume`, for an engine that drives the steps itself.

        Args:
            flow: The flow.
            start: The first state; or, while the status is `running`, the last result's
                `checkpoint`.
            decision: The answer to the request that the checkpoint waits for.
            approval_id: The request to answer, if several wait.
            ctx: The run and the caller.
        """
        if isinstance(start, FlowCheckpoint):
            return await self._go_on(flow, start, decision, approval_id, "", ctx, True)
        first = await _starts.beginning(
            self.driving.graph(flow), self._rules, self._kept, start, ctx
        )
        return await drive(self._rules, first, self._port, one_step=True)

    @checks_types
    async def recover(
        self,
        flow: Flow[S],
        run_id: str,
        *,
        rerun_in_doubt: bool = False,
        ctx: ToolContext | None = None,
        only_if_free: bool = False,
    ) -> FlowResult[S]:
        """Take a durable run over at once and go on with it. Finished calls are not repeated.

        Args:
            flow: The flow.
            run_id: The id of the run.
            rerun_in_doubt: Whether calls that started and left no outcome run again.
            ctx: Says whose run it is, if several callers have that id, and supplies `extras`.
            only_if_free: Leaves the run alone while another worker holds its lease.

        Raises:
            RecoveryNeedsDecision: Calls are in doubt, and `rerun_in_doubt` is not set.
            CheckpointConflict: The run has ended, or another worker took it first.
        """
        owner = await self.driving.durable().owner_of(run_id, ctx)
        return await self.driving.recover(flow, run_id, owner, ctx, only_if_free, rerun_in_doubt)

    @checks_types
    async def recover_all(self, flow: Flow[S]) -> list[FlowResult[S]]:
        """Recover each run of `flow` whose worker's lease has run out.

        One that fails or has calls in doubt is logged, and keeps that status in the store.

        Args:
            flow: The flow.
        """
        results = []
        for head in await self.driving.durable().store.list("running", name=flow.name):
            try:
                if head.lease_until <= time.time():
                    results.append(
                        await self.driving.recover(flow, head.run_id, head.owner, None, True)
                    )
            except CheckpointConflict:
                continue
            except AdapterError as error:
                _log.warning("run %r was not recovered: %s", head.run_id, error)
        return results

    @checks_types
    async def status(
        self, flow: Flow[S], run_id: str, *, ctx: ToolContext | None = None
    ) -> FlowResult[S]:
        """Where a durable run stands, which may also be `running`, `failed` or `in_doubt`.

        Args:
            flow: The flow.
            run_id: The id of the run.
            ctx: Says whose run it is, if several callers have that id.
        """
        log = await RunLog.read(
            kept := self.driving.durable(), run_id, await kept.owner_of(run_id, ctx)
        )
        return _starts.stored_result(_starts.from_log(flow.graph(), self._rules, log, None), log)

    def dump_checkpoint(self, flow: Flow[Any], checkpoint: FlowCheckpoint) -> str:
        """`checkpoint` as signed JSON. It is not encrypted.

        Args:
            flow: The flow.
            checkpoint: That of a paused result.
        """
        return _saving.dump(checkpoint, flow.graph(), self._rules.codec, checked_key(self._key))

    def load_checkpoint(self, flow: Flow[Any], text: str | bytes) -> FlowCheckpoint:
        """Read a checkpoint back.

        Args:
            flow: The flow.
            text: What `dump_checkpoint` gave.

        Raises:
            CheckpointStoreCorrupt: Its signature does not hold.
        """
        return _saving.load(text, flow.graph(), self._rules.codec, checked_key(self._key))

    async def _go_on(
        self,
        flow: Flow[Any],
        checkpoint: FlowCheckpoint,
        answer: ApprovalDecision | bool | None,
        approval_id: str,
        decided_by: str | Principal,
        ctx: ToolContext | None,
        one_step: bool,
    ) -> FlowResult[Any]:
        graph, rules, log = self.driving.graph(flow), self._rules, None
        data = require_type("checkpoint", checkpoint, FlowCheckpoint).resume_data
        if self._kept is not None and "stored_for" in data:
            log = await RunLog.read(self._kept, checkpoint.run_id, data["stored_for"])
            start = _starts.from_log(graph, rules, log, ctx)
        else:
            start = _starts.from_checkpoint(graph, checkpoint, ctx)
        if answer is not None:
            await _answers.note_answer(
                rules, start, checkpoint.waiting, answer, approval_id, decided_by
            )
        if not await _answers.has_an_answer(rules, start, checkpoint.waiting):
            return result_at(
                graph, start.at, "paused", checkpoint.run_id, dict(data), checkpoint.waiting
            )
        if log is None:
            await _starts.use_up(checkpoint, rules, start.ctx.owner)
        else:
            decisions, start = start.decisions, await self.driving.take(graph, log, ctx, True)
            start.decisions = decisions
        return await drive(rules, start, self._port, one_step=one_step)
