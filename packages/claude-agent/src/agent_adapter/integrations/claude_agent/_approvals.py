"""Answering the Claude Agent SDK's permission requests from an approval port."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from claude_agent_sdk import (
    CanUseTool,
    HookJSONOutput,
    HookMatcher,
    McpSdkServerConfig,
    PermissionResult,
    PermissionResultAllow,
    PermissionResultDeny,
    ToolPermissionContext,
)
from claude_agent_sdk.types import HookEvent

from agent_adapter import Registry, ToolContext
from agent_adapter.approval import ApprovalDecision, ApprovalPort, ApprovalRequest
from agent_adapter.authoring import checks_types
from agent_adapter.integrations.base import GateCall, ToolRunner, ask_inline
from agent_adapter.runtime import new_id, new_run_id

from ._edits import note_edit
from ._tools import SERVER, bind_context, by_full_name, exported, serve


@dataclass(frozen=True)
class ClaudeSdkBridge:
    """The parts of `ClaudeAgentOptions` for one session: a server, its gate, and hooks."""

    name: str
    """The server's name."""
    server: McpSdkServerConfig
    """For `mcp_servers`, under that name."""
    can_use_tool: CanUseTool
    """For the option of that name."""
    run_id: str
    """The run of its calls, where no context names one."""
    hooks: dict[HookEvent, list[HookMatcher]]
    """They send a gated call to `can_use_tool` even if it is in `allowed_tools`."""


def _not_ours(name: str) -> PermissionResultDeny:
    return PermissionResultDeny(message=f"The host has not allowed the tool {name}.")


@checks_types
def claude_sdk_bridge(
    registry: Registry,
    port: ApprovalPort,
    *,
    executor: ToolRunner | None = None,
    name: str = SERVER,
    ctx: ToolContext | None = None,
) -> ClaudeSdkBridge:
    """A server whose gated calls `port` decides, once each. Its gate denies other tools.

    Args:
        registry: The tools.
        port: Decides the calls that need approval.
        executor: Runs the calls; by default, the default executor.
        name: The server's name.
        ctx: The run and the caller of every call; by default, the current context or the
            framework's.
    """
    served, run_id = exported(registry, executor, ctx), new_run_id()
    tools = by_full_name(name, served)

    async def permit(
        tool_name: str, arguments: dict[str, Any], context: ToolPermissionContext
    ) -> PermissionResult:
        if (tool := tools.get(tool_name)) is None:
            return _not_ours(tool_name)
        native = replace(bind_context(context), run_id=run_id)
        answer = await ask_inline(port, GateCall(tool, arguments, native))
        if answer.allowed:
            return PermissionResultAllow()
        return PermissionResultDeny(message=answer.text)

    async def insist(event: Any, call_id: str | None, context: object) -> HookJSONOutput:
        # The port is not asked here: a hook has a time limit, and a reviewer has none.
        tool, native = tools.get(event["tool_name"]), ToolContext(run_id, call_id or "")
        if tool is None or not await tool.needs_approval(event["tool_input"], native, pauses=False):
            return {}
        return {"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "ask"}}

    server = serve(name, served, run_id)
    return ClaudeSdkBridge(
        name, server, permit, run_id, {"PreToolUse": [HookMatcher(hooks=[insist])]}
    )


@dataclass
class _NotingEdits:
    port: ApprovalPort
    edited: dict[str, Any] | None = None

    async def request(self, request: ApprovalRequest) -> ApprovalDecision:
        decision = await self.port.request(request)
        edited = getattr(decision, "edited_args", None)
        self.edited = None if edited is None else request.unmasked(edited)
        return decision


@checks_types
def can_use_tool(port: ApprovalPort, registry: Registry, *, server: str = SERVER) -> CanUseTool:
    """A check in front of a server that has no bridge. It denies other tools.

    Its "yes" is no approval: the executor's port is asked too. `claude_sdk_bridge` asks once.

    Args:
        port: Decides the calls that need approval.
        registry: The tools.
        server: The name of the server that has those tools.
    """
    tools = by_full_name(server, exported(registry))

    async def permit(
        tool_name: str, arguments: dict[str, Any], context: ToolPermissionContext
    ) -> PermissionResult:
        if (tool := tools.get(tool_name)) is None:
            return _not_ours(tool_name)
        # Under an id that no call has, so that the executor never finds this decision.
        native = replace(bind_context(context), call_id=new_id("permission_"))
        asked = _NotingEdits(port)
        answer = await ask_inline(asked, GateCall(tool, arguments, native))
        if answer.allowed:
            if asked.edited is not None:
                note_edit(tool, asked.edited)
            return PermissionResultAllow(updated_input=asked.edited)
        return PermissionResultDeny(message=answer.text)

    return permit
