"""Answering the Agents SDK's interruptions from an approval port."""

from __future__ import annotations

from typing import Any

from agents import FunctionTool, RunResult, RunResultStreaming, RunState, ToolApprovalItem

from agent_adapter import ToolContext
from agent_adapter.approval import ApprovalPort
from agent_adapter.authoring import checks_types
from agent_adapter.integrations.base import ExportedTool, GateCall, ask_paused

from ._govern import GovernedInvoker, known_tool
from ._tools import TARGET, Invoker, turn_of


@checks_types
async def resolve_interruptions(
    result: RunResult | RunResultStreaming | RunState[Any], port: ApprovalPort, *, run_id: str = ""
) -> RunState[Any]:
    """Ask a port about each of our calls that interrupted a run, and return the state to resume.

    Calls of other tools are left for the host to answer.

    Args:
        result: The interrupted run's result, or a restored `RunState`.
        port: Decides the calls that need approval.
        run_id: Names the run where no context does.

    Raises:
        ApprovalPending: A deferred port has not decided yet; call this again when it has.
    """
    state = result if isinstance(result, RunState) else result.to_state()
    extras = {} if isinstance(result, RunState) else {TARGET: result.context_wrapper}
    calls = {
        item: GateCall(
            tool,
            item.arguments,
            ToolContext(run_id, item.call_id or "", extras=extras),
            turn_of(item.raw_item),
        )
        for item in state.get_interruptions()
        if (tool := _export_of(item)) is not None
    }
    for item, answer in zip(calls, await ask_paused(port, list(calls.values())), strict=True):
        if answer.allowed:
            state.approve(item)
        else:
            state.reject(item, rejection_message=answer.text)
    return state


def _export_of(item: ToolApprovalItem) -> ExportedTool | None:
    governors = getattr(item.agent, "governors", ())
    for tool in item.agent.tools:
        if not isinstance(tool, FunctionTool) or tool.qualified_name != item.qualified_name:
            continue
        if isinstance(invoker := tool.on_invoke_tool, Invoker | GovernedInvoker):
            # One that stands in for it knows the approvers that the agent's own rules add.
            outer = governors[-1].named(tool.name) if governors else None
            return outer if outer and outer.spec is invoker.tool.spec else invoker.tool
    # A governed agent's tools, such as an MCP server's, are found at each turn.
    name = item.tool_name or ""
    if not governors or getattr(item.raw_item, "type", "function_call") != "function_call":
        return None
    return governors[-1].named(name) or known_tool(name, "", None, governors[-1])
