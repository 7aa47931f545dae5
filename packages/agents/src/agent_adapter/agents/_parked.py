"""An agent's waiting turns, as a `Worker` finds them and goes on with them."""

from __future__ import annotations

import copy
from collections.abc import Awaitable, Callable
from dataclasses import replace

from agent_adapter import ApprovalRequest, Executor, ToolContext

from ._core import AgentCore
from ._errors import ThreadConflict
from ._holding import resuming, taking_over
from ._job import Job
from ._result import AgentResult
from ._turns import Turn, follower_of


class ParkedTurns:
    """The `ParkedRuns` of `agent`; `take` does a turn's job."""

    def __init__(
        self,
        agent: AgentCore,
        executor: Executor,
        take: Callable[[Turn, Job], Awaitable[AgentResult]],
    ) -> None:
        self.name, self.follower = agent.name, follower_of(agent)
        self._agent, self._executor, self._take = agent, executor, take

    async def needs(self, request: ApprovalRequest, ctx: ToolContext) -> bool:
        turn = self._turn(request, ctx)
        unended = await turn.read()
        is_unended = any(listing["run_id"] == ctx.run_id for listing in unended.values())
        return is_unended or turn.thread.waiting_for(request.approval_id) is not None

    async def go_on(self, request: ApprovalRequest, ctx: ToolContext) -> AgentResult | None:
        turn = self._turn(request, ctx)
        await turn.read()
        turn.own = turn.thread.waiting_for(request.approval_id)
        try:
            if turn.own is not None:
                turn.caller = replace(turn.caller, state={})  # the thread has the turn's own
                async with resuming(turn):
                    if turn.thread.waiting_for(request.approval_id) is None:
                        return None
                    progress = copy.deepcopy(turn.parked.progress)
                    job = Job(
                        input=None, executor=turn.executor, ctx=turn.context(), progress=progress
                    )
                    return await self._take(turn, job)
            # Its worker died after it had asked, and before it could store the turn as waiting.
            async with taking_over(turn, ctx.run_id) as is_held:
                if not is_held:
                    return None
                return await self._take(
                    turn, Job(input=None, executor=turn.executor, ctx=turn.context())
                )
        except ThreadConflict:
            return None

    async def result(self, request: ApprovalRequest, ctx: ToolContext) -> AgentResult | None:
        return await self._turn(request, ctx).kept_answer()

    def _turn(self, request: ApprovalRequest, ctx: ToolContext) -> Turn:
        turn = Turn.of(self._agent, self._executor, ctx, "", ctx.thread_id, None)
        turn.answers = request.approval_id
        return turn
