"""Asking an approval port just before a Strands tool call."""

from __future__ import annotations

from collections.abc import Awaitable, Callable

from strands.hooks import BeforeToolCallEvent

from agent_adapter import Registry
from agent_adapter.approval import ApprovalPort
from agent_adapter.authoring import checks_types
from agent_adapter.integrations.base import GateCall, ask_inline

from ._tools import StrandsTool, bind_context, turn_of


@checks_types
def strands_approval_hook(
    port: ApprovalPort, registry: Registry
) -> Callable[[BeforeToolCallEvent], Awaitable[None]]:
    """For `Agent(hooks=[...])`: asks `port` about each call of `registry`'s that needs approval.

    Args:
        port: Decides the calls that need approval.
        registry: The tools.
    """

    async def ask(event: BeforeToolCallEvent) -> None:
        tool = event.selected_tool
        if event.cancel_tool or not isinstance(tool, StrandsTool):
            return
        if tool.exported.spec in registry:
            turn = turn_of(event.invocation_state)
            call = GateCall(tool.exported, event.tool_use["input"], bind_context(event), turn)
            if not (answer := await ask_inline(port, call)).allowed:
                event.cancel_tool = answer.text

    return ask
