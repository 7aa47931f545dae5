"""The ways to run an agent."""

from __future__ import annotations

import asyncio
import copy
import inspect
from collections.abc import AsyncGenerator, Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, TypedDict, Unpack

from agent_adapter import (
    ApprovalDecision,
    Executor,
    Flow,
    Message,
    Principal,
    ToolContext,
    ToolSpec,
    run_sync,
)
from agent_adapter.approval import PreparedApproval, as_decision
from agent_adapter.authoring import checks_types, takes_arguments_of
from agent_adapter.authoring.calls import ConfirmRule
from agent_adapter.authoring.reviews import any_is_decided, require_same_answer
from agent_adapter.chat import ChatAgent
from agent_adapter.errors import ApprovalAlreadyDecided, ApprovalNotFound, ToolUsageError
from agent_adapter.exec import agent_tool
from agent_adapter.state import failing_closed

from ._chat import chat_agent
from ._core import AgentCore
from ._delegate import MAX_DEPTH, Delegate
from ._flows import AgentFlowState, outer_flow
from ._holding import beginning, end_unended, resuming
from ._job import Job
from ._parked import ParkedTurns
from ._replay import settle
from ._result import AgentResult
from ._thread import ParkedRun, Thread
from ._turns import Turn


@dataclass(eq=False, repr=False)
class StreamOptions(TypedDict, total=False):
    """The keywords of `BaseAgent.run`, but for `on_text`."""

    executor: Executor | None
    ctx: ToolContext | None
    user_id: str
    thread_id: str
    thread: Thread | None
    state: Mapping[str, Any] | None
    on_event: Callable[[Any], object] | None


class BaseAgent(AgentCore):
    """Any agent. It holds no conversation, so one serves any number of runs at once."""

    @checks_types
    async def run(
        self,
        input: Any,
        *,
        executor: Executor | None = None,
        ctx: ToolContext | None = None,
        user_id: str = "",
        thread_id: str = "",
        thread: Thread | None = None,
        state: Mapping[str, Any] | None = None,
        on_text: Callable[[str], object] | None = None,
        on_event: Callable[[Any], object] | None = None,
    ) -> AgentResult:
        """Take one turn. If the thread's last was cut short and had this input, it goes on.

        Earlier turns of the thread may be waiting. If the latest waits and had this input, the
        message has come twice, and that turn is resumed.

        Args:
            input: Text, a user's `Message` with its images and files, or any other data.
            executor: Runs the calls; by default the running agent's, or else the default one.
            ctx: The run and the caller.
            user_id: The caller, where there is no `ctx`.
            thread_id: Go on with this thread of the caller's, in `threads`, and store the turn.
            thread: Go on from this snapshot instead, and do not store it.
            state: Set in the thread's state first.
            on_text: Gets the text as it comes.
            on_event: Gets the model's other stream events.

        Raises:
            ThreadConflict: Another turn of the thread is running this input.
        """
        turn = Turn.of(self, executor, ctx, user_id, thread_id, thread)
        async with beginning(turn, input):
            if turn.own is None:
                job = Job(input=input, executor=turn.executor, ctx=turn.context(state))
                if isinstance(input, Message):
                    job.input, job.parts = input.content, input.parts
                return await _take(turn, job, on_text, on_event)
        return await _go_on(turn, on_text, on_event)

    @checks_types
    async def resume(
        self,
        decision: ApprovalDecision | bool | None = None,
        *,
        approval_id: str = "",
        decided_by: str | Principal = "",
        executor: Executor | None = None,
        ctx: ToolContext | None = None,
        user_id: str = "",
        thread_id: str = "",
        thread: Thread | None = None,
        on_text: Callable[[str], object] | None = None,
        on_event: Callable[[Any], object] | None = None,
        settled: Mapping[str, Any] | None = None,
        rerun_in_doubt: bool = False,
    ) -> AgentResult:
        """Go on with a turn that waits in a thread.

        Args:
            decision: Answers the one open request, or that of `approval_id`. None uses the
                decisions and results in the approval store, for the oldest turn that has one.
            approval_id: The request to answer, if several wait.
            decided_by: Who decides. A `Principal` brings its groups.
            executor: Runs the calls; by default the running agent's, or else the default one.
            ctx: The run and the caller.
            user_id: The caller, where there is no `ctx`.
            thread_id: The caller's thread in `threads`.
            thread: Go on from this snapshot instead, and do not store it.
            on_text: Gets the text as it comes.
            on_event: Gets the model's other stream events.
            settled: For calls in doubt that have no `approval_id`: each one's value, by its
                `call_id`.
            rerun_in_doubt: Runs such calls again instead.

        Raises:
            ApprovalNotFound: The turn waits for no such decision.
            ToolUsageError: Several requests wait, and `approval_id` was not given.
        """
        turn = Turn.of(self, executor, ctx, user_id, thread_id, thread)
        await turn.read()
        asked = {r.approval_id: parked for parked in turn.waiting for r in parked.waiting}
        ids = [id for id in asked if approval_id in ("", id)]
        if not ids and (approval_id or decision is not None):
            raise ApprovalNotFound("the turn waits for no such decision", approval_id=approval_id)
        if decision is not None and len(ids) > 1:
            raise ToolUsageError(f"several requests wait: pass approval_id=, one of {ids}")
        turn.own = asked[approval_id] if approval_id else await _first_answered(turn)
        if decision is not None:
            turn.own = asked[ids[0]]
            await _decide(turn, turn.context(), ids[0], decision, decided_by)
        return await _go_on(turn, on_text, on_event, settled or {}, rerun_in_doubt)

    async def abandon(
        self,
        thread_id: str,
        *,
        executor: Executor | None = None,
        ctx: ToolContext | None = None,
        user_id: str = "",
        approval_id: str = "",
    ) -> Thread:
        """End the turns that wait or were cut short, and deny what they have not started.

        Args:
            thread_id: The conversation's id.
            executor: The one that the turns ran under; by default, the default one.
            ctx: The run and the caller.
            user_id: The caller, where there is no `ctx`.
            approval_id: Ends only the turn that waits for this request.

        Raises:
            ApprovalNotFound: No turn waits, or none for that request.
        """
        turn = Turn.of(self, executor, ctx, user_id, thread_id, None)
        try:
            if not approval_id and await end_unended(turn) and turn.thread.parked is None:
                return turn.thread
        finally:
            await turn.let_go()
        await turn.read()
        ending = [
            p for p in turn.waiting if not approval_id or p is turn.thread.waiting_for(approval_id)
        ]
        if not ending:
            raise ApprovalNotFound("no turn waits for this request", approval_id=approval_id)
        for turn.own in ending:
            async with resuming(turn):
                await _deny_all(turn)
                await turn.give_up()
        return turn.thread

    def parked_runs(self, executor: Executor) -> ParkedTurns:
        """For a `Worker`: this agent's waiting turns, under `executor`.

        Args:
            executor: Runs the calls.
        """
        return ParkedTurns(self, executor, partial(_take, on_text=None, on_event=None))

    @takes_arguments_of(run)
    def run_sync(self, input: Any, **options: Any) -> AgentResult:
        """`run`, for sync code."""
        return run_sync(lambda: self.run(input, **options))

    @takes_arguments_of(resume)
    def resume_sync(
        self, decision: ApprovalDecision | bool | None = None, **options: Any
    ) -> AgentResult:
        """`resume`, for sync code."""
        return run_sync(lambda: self.resume(decision, **options))

    async def stream(
        self, input: Any, **options: Unpack[StreamOptions]
    ) -> AsyncGenerator[str | AgentResult, None]:
        """`run`, as pieces of text and then the result. Closing it early cancels the run.

        Args:
            **options: The keywords of `run`, but for `on_text`.
        """
        pieces: asyncio.Queue[str | None] = asyncio.Queue()
        task = asyncio.create_task(self.run(input, on_text=pieces.put_nowait, **options))
        task.add_done_callback(lambda _: pieces.put_nowait(None))
        try:
            while (piece := await pieces.get()) is not None:
                yield piece
            yield task.result()
        finally:
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)

    @checks_types
    def as_tool(
        self,
        *,
        name: str = "",
        description: str = "",
        executor: Executor | None = None,
        max_depth: int = MAX_DEPTH,
        timeout: float | None = None,
        confirm: ConfirmRule = False,
        tags: Iterable[str] = (),
    ) -> ToolSpec:
        """Make a tool that gives this agent a task, with no history.

        Args:
            name: The tool's name; by default, the agent's.
            description: What the calling model reads; by default, the agent's.
            executor: Runs the agent's own calls; by default, the one that runs the tool.
            max_depth: How deeply agents may call agents.
            timeout: How many seconds one task may take.
            confirm: Whether handing it a task needs approval.
            tags: The tool's tags.
        """
        inner = Delegate(self)
        return agent_tool(
            inner,
            name=name or self.name,
            description=description or inner.description,
            executor=executor,
            max_depth=max_depth,
            timeout=timeout,
            confirm=confirm,
            tags=tags,
        )

    def as_chat(self) -> ChatAgent:
        """A chat agent, whose history and state are the session's."""
        return chat_agent(self)

    def as_flow(self) -> Flow[AgentFlowState]:
        """A flow from `input` to `output`, for a `FlowRunner` with checkpoints or a `SubFlow`."""
        return outer_flow(self)


async def _go_on(
    turn: Turn,
    on_text: Callable[[str], object] | None,
    on_event: Callable[[Any], object] | None,
    settled: Mapping[str, Any] | None = None,
    reruns_in_doubt: bool = False,
) -> AgentResult:
    async with resuming(turn):
        if turn.ended is not None:
            return await _told(turn.ended, on_text)
        assert turn.journal is not None
        settle(turn.journal, settled or {})
        progress = copy.deepcopy(turn.parked.progress)
        job = Job(input=None, executor=turn.executor, ctx=turn.context(), progress=progress)
        return await _take(turn, job, on_text, on_event, reruns_in_doubt)


async def _first_answered(turn: Turn) -> ParkedRun:
    """The oldest waiting turn that could get further, or else the oldest."""
    waiting, port = turn.waiting, turn.executor.approval
    if len(waiting) > 1 and isinstance(port, PreparedApproval):
        for parked in waiting:
            with failing_closed("the approval store"):
                ids = [request.approval_id for request in parked.waiting]
                if not ids or await any_is_decided(port.store, ids):
                    return parked
    return waiting[0]


async def _deny_all(turn: Turn) -> None:
    denial = ApprovalDecision(approved=False, reason="its turn was abandoned")
    for request in turn.parked.waiting:
        with suppress(ApprovalNotFound):
            try:
                await turn.executor.decide(request.approval_id, denial)
            except ApprovalAlreadyDecided:
                await turn.executor.withdraw(request.approval_id, reason=denial.reason)


async def _decide(
    turn: Turn,
    ctx: ToolContext,
    approval_id: str,
    decision: ApprovalDecision | bool,
    by: str | Principal,
) -> None:
    tools, port = await turn.agent.tools_for(turn.executor, ctx), turn.executor.approval
    hooks = [hook for hook in turn.agent.inner_hooks() if hook not in turn.executor.hooks]
    try:
        await turn.executor.derive(hooks=hooks).decide(
            approval_id, decision, decided_by=by, registry=tools, extras=ctx.extras
        )
    except ApprovalAlreadyDecided:
        # A resume that is tried again, after a crash or an error, repeats its answer.
        assert isinstance(port, PreparedApproval)
        require_same_answer(await port.store.get(approval_id), as_decision(decision, by))


async def _take(
    turn: Turn,
    job: Job,
    on_text: Callable[[str], object] | None,
    on_event: Callable[[Any], object] | None,
    reruns_in_doubt: bool = False,
) -> AgentResult:
    job.history = turn.thread.messages
    # Nothing may be shown that a guard or a callback could still change.
    if not (turn.agent.output_guards or turn.agent.after):
        job.on_text, job.on_event = on_text, on_event
    result, outcome = await turn.take(job, reruns_in_doubt=reruns_in_doubt)
    return result if outcome.was_streamed else await _told(result, on_text)


async def _told(result: AgentResult, on_text: Callable[[str], object] | None) -> AgentResult:
    if on_text is not None and result.status == "done":
        told = on_text(result.messages[-1].content)
        if inspect.isawaitable(told):
            await told
    return result
