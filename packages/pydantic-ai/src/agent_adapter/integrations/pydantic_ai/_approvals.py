"""Answering Pydantic AI's deferred requests from an approval port."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from pydantic_ai import DeferredToolRequests, DeferredToolResults, Tool, ToolDenied

from agent_adapter import ToolContext
from agent_adapter.approval import ApprovalPort
from agent_adapter.authoring import checks_types
from agent_adapter.errors import IntegrationError
from agent_adapter.integrations.base import ExportedTool, GateCall, ask_paused

from ._tools import METADATA_KEY, TARGET


@checks_types
async def resolve_deferred(
    requests: DeferredToolRequests,
    port: ApprovalPort,
    *,
    run_id: str = "",
    tools: Iterable[Tool[Any]] = (),
) -> DeferredToolResults:
    """Ask a port about each of our deferred calls, and return the results to resume with.

    Calls of other tools are left for the host to answer.

    Args:
        requests: The output of the paused run.
        port: Decides the calls that need approval.
        run_id: Names the run where no context does.
        tools: The agent's tools, if another process paused the run and they have a `ctx=`.

    Raises:
        ApprovalPending: A deferred port has not decided yet; call this again when it has.
        IntegrationError: A tool is not exported in this process.
    """
    results, calls = DeferredToolResults(), {}
    given = {tool.name: getattr(tool.function, METADATA_KEY, "") for tool in tools}
    for part in requests.approvals:
        if (ours := requests.metadata.get(part.tool_call_id, {}).get(METADATA_KEY)) is None:
            continue
        export_id = given.get(part.tool_name) or ours["tool"]
        if (tool := ExportedTool.find(TARGET, ours.get("name", part.tool_name), export_id)) is None:
            raise IntegrationError(
                f"tool {part.tool_name!r} is not exported in this process: build the agent, "
                "with pydantic_ai_tools(...), before resolving its requests"
            )
        native = ToolContext(run_id or ours["run_id"], part.tool_call_id)
        turn = ours.get("turn", "")
        calls[part.tool_call_id] = GateCall(tool, ours.get("arguments", part.args), native, turn)
        results.metadata[part.tool_call_id] = {
            METADATA_KEY: {"run_id": native.run_id, "turn": turn}
        }
    for call_id, answer in zip(calls, await ask_paused(port, list(calls.values())), strict=True):
        results.approvals[call_id] = answer.allowed or ToolDenied(answer.text)
    return results
