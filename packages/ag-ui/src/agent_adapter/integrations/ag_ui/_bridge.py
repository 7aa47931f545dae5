"""Running an agent function as an AG-UI run."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from typing import Any

from ag_ui.core import (
    PROTOCOL_VERSION,
    BaseEvent,
    RunAgentInput,
    RunErrorEvent,
    RunFinishedEvent,
    RunFinishedInterruptOutcome,
    RunFinishedSuccessOutcome,
    RunStartedEvent,
)

from agent_adapter import Executor, Principal
from agent_adapter.approval import ApprovalPort
from agent_adapter.authoring import (
    checks_types,
    log_failure,
    require_count,
    require_type,
    to_jsonable,
)
from agent_adapter.errors import (
    ApprovalPending,
    ErrorInfo,
    ModelError,
    RecoveryNeedsDecision,
    Unavailable,
)
from agent_adapter.exec import ToolLoopResult
from agent_adapter.runtime import use_context

from ._approvals import Approvals
from ._input import parse_input
from ._interrupts import InterruptTable
from ._run import AGUIRun, id_of

Agent = Callable[[AGUIRun], Awaitable[Any]]
_log = logging.getLogger("agent_adapter.integrations.ag_ui")


@checks_types
class AGUIBridge:
    """Turns runs of agent functions into AG-UI events, and keeps their interrupts.

    Args:
        executor: Runs the calls.
        port: Decides a call once the client has agreed to it; by default, the executor's.
        interrupts: Sets how many interrupts stay open, and for how long.
        max_events: How many events may wait for a slow client before its run is ended.
        trace: Also send the executor's other events, without content, as `CUSTOM` events.
    """

    def __init__(
        self,
        executor: Executor,
        *,
        port: ApprovalPort | None = None,
        interrupts: InterruptTable | None = None,
        max_events: int = 10000,
        trace: bool = True,
    ) -> None:
        self.executor = require_type("executor", executor, Executor)
        table = InterruptTable() if interrupts is None else interrupts
        self.interrupts = require_type("interrupts", table, InterruptTable)
        self._approvals = Approvals(executor, port, table)
        self._max_events, self._trace = require_count("max_events", max_events), trace
        self._running: set[asyncio.Task[None]] = set()

    async def stream(
        self,
        agent: Agent,
        run_input: RunAgentInput | Mapping[str, Any] | str | bytes,
        *,
        principal: str | Principal = "",
    ) -> AsyncGenerator[BaseEvent, None]:
        """The events of one run, from `RUN_STARTED` to `RUN_FINISHED` or `RUN_ERROR`.

        Closing it early cancels the agent, once any approved call that has begun is over.

        Args:
            agent: An async function of an `AGUIRun`.
            run_input: The request, or its body.
            principal: The authenticated caller, or their id.
        """
        given = run_input if isinstance(run_input, RunAgentInput) else parse_input(run_input)
        yield RunStartedEvent(
            thread_id=given.thread_id,
            run_id=given.run_id,
            parent_run_id=given.parent_run_id,
            protocol_version=PROTOCOL_VERSION,
        )
        try:
            run = AGUIRun(
                given,
                executor=self._approvals.executor,
                principal=principal,
                max_events=self._max_events,
                trace=self._trace,
                resumed=await self._approvals.answer(given, id_of(principal)),
            )
        except Exception as error:
            yield _failure(error)
            return
        task = asyncio.create_task(self._drive(agent, run))
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        try:
            while (event := await run.outbox.get()) is not None:
                yield event
        finally:
            run.outbox.close()
            run.watcher.stop(task)

    async def _drive(self, agent: Agent, run: AGUIRun) -> None:
        last: BaseEvent = RunErrorEvent(message="the run was cancelled", code="cancelled")
        try:
            last = await self._finished(run, await _value(agent, run))
        except Exception as error:
            last = _failure(error)
            if isinstance(error, Unavailable):  # or an outage would lose the approved call
                await self._approvals.reopen(run.resumed)
        finally:
            run.outbox.close(last)

    async def _finished(self, run: AGUIRun, value: Any) -> RunFinishedEvent:
        if isinstance(value, ToolLoopResult):
            run.note(value)
            if value.in_doubt:
                doubt = "a call was cut short, and may have had its effect; check before a retry"
                raise RecoveryNeedsDecision(doubt, calls=value.in_doubt)
            value = {"finish": value.finish}
        elif isinstance(value, str):
            run.text(value)
        outcome: RunFinishedInterruptOutcome | RunFinishedSuccessOutcome
        if run.watcher.parked:
            outcome = RunFinishedInterruptOutcome(interrupts=await self._approvals.interrupts(run))
            value = None
        else:
            outcome = RunFinishedSuccessOutcome(pending_tool_call_ids=run.client_calls or None)
        ids: dict[str, Any] = {"thread_id": run.input.thread_id, "run_id": run.input.run_id}
        return RunFinishedEvent(**ids, result=to_jsonable(value), outcome=outcome)


async def _value(agent: Agent, run: AGUIRun) -> Any:
    try:
        with use_context(run.ctx):
            return await agent(run)
    except ApprovalPending:
        if not run.watcher.parked:  # it parked in an executor other than the run's
            raise
        return None


def _failure(error: Exception) -> RunErrorEvent:
    log_failure(_log, "an AG-UI run", error)
    info = ErrorInfo.from_exception(error)
    # A provider's words are for the host: they can name its account, its quota or its key.
    message = f"the model failed ({info.kind})" if isinstance(error, ModelError) else info.message
    return RunErrorEvent(message=to_jsonable(message), code=info.kind)
