"""Running one call as a task of a graph."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from agent_adapter import ApprovalPending, ToolContext, ToolResult
from agent_adapter.errors import ApprovalNotFound, Unavailable
from agent_adapter.exec import default_executor
from agent_adapter.integrations.base import ExportedTool
from agent_adapter.runtime import LoopRunner

from ._approval import LangGraphApproval
from ._execution import current_task, execution

sync_loop = LoopRunner(name="agent_adapter-langgraph")
Arguments = Mapping[str, Any] | str


async def run_call(
    tool: ExportedTool, arguments: Arguments, native: ToolContext, turn: str
) -> ToolResult:
    """The call's outcome. Under a `LangGraphApproval`, a call that parks pauses the graph.

    Raises:
        Unavailable: Under that port, an outage stopped the call. The graph can go on later.
    """
    runner = default_executor() if tool.executor is None else tool.executor
    port = getattr(runner, "approval", None)
    if not isinstance(port, LangGraphApproval) or not current_task():
        return await tool.run(arguments, native, turn=turn)
    decided: set[str] = set()
    await port.skip_used_answers()
    while True:
        with execution(parks=True):
            result = await tool.run(arguments, native, pauses=True, turn=turn)
        is_stopped = not (result.attempts or result.replayed)
        if is_stopped and isinstance(result.exception, Unavailable):
            raise result.exception
        parked = result.exception.requests if isinstance(result.exception, ApprovalPending) else ()
        if not (waiting := [r.approval_id for r in parked if r.approval_id not in decided]):
            return result
        for approval_id in waiting:
            try:
                await port.decided(await port.store.get(approval_id))
            except ApprovalNotFound:  # the tool parked a call on some other executor
                return result
            decided.add(approval_id)


def run_call_sync(
    tool: ExportedTool, arguments: Arguments, native: ToolContext, turn: str
) -> ToolResult:
    return sync_loop.run(lambda: run_call(tool, arguments, native, turn))
