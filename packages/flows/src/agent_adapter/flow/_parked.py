"""The parked runs of a durable flow or tool loop, as a worker finds them."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import Any

from agent_adapter import ApprovalRequest, LLMResponse, ToolContext, Usage
from agent_adapter.authoring.runners import RunLog, stored_messages
from agent_adapter.errors import CheckpointConflict, CheckpointNotFound
from agent_adapter.exec import ToolLoopResult

from ._builder import Flow
from ._runner import FlowRunner

Loop = Callable[[ToolContext], Awaitable[Any]]


class DurableRuns:
    """`ParkedRuns` in a runner's checkpoint store."""

    def __init__(self, runner: FlowRunner, name: str, work: Flow[Any] | Loop) -> None:
        self.name, self.follower = name, f"run:{name}"
        self._runner, self._kept, self._work = runner, runner.driving.durable(), work

    async def needs(self, request: ApprovalRequest, ctx: ToolContext) -> bool:
        try:
            head = (await self._log(ctx)).head
        except CheckpointNotFound:
            return False
        return request.approval_id in head.waiting or head.status in ("running", "in_doubt")

    async def go_on(self, request: ApprovalRequest | None, ctx: ToolContext) -> Any:
        try:
            if isinstance(flow := self._work, Flow):
                return await self._runner.driving.recover(flow, ctx.run_id, ctx.owner, ctx, True)
            return await flow((await self._log(ctx)).context(ctx))
        except CheckpointConflict:
            return None

    async def result(self, request: ApprovalRequest, ctx: ToolContext) -> Any:
        if isinstance(flow := self._work, Flow):
            return await self._runner.status(flow, ctx.run_id, ctx=ctx)
        log = await self._log(ctx)
        last = (messages := tuple(stored_messages(log)))[-1]
        if log.head.status != "done" or last.role != "assistant":
            return None
        reply = LLMResponse(provider="", model="", text=last.content, message=last)
        return ToolLoopResult(messages, reply, 0, "stop", (), Usage(), run_id=ctx.run_id)

    async def _log(self, ctx: ToolContext) -> RunLog:
        return await RunLog.read(self._kept, ctx.run_id, ctx.owner)
