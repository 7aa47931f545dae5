"""Our tools as the Claude Agent SDK's."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from claude_agent_sdk import McpSdkServerConfig, SdkMcpTool, ToolPermissionContext
from mcp.server import Server
from mcp.types import CallToolRequestParams, CallToolResult, ListToolsResult, Tool

from agent_adapter import Image, Registry, ToolContext, ToolResult, ToolSpec
from agent_adapter.authoring import checks_types
from agent_adapter.integrations.base import ExportedTool, ToolRunner, exportable

from ._edits import with_edit

TARGET = "claude_agent"
SERVER = "agent_adapter"
_CALL_ID = "claudecode/toolUseId"


def bind_context(native: CallToolRequestParams | ToolPermissionContext) -> ToolContext:
    """The id of a call, from its MCP request or from what `can_use_tool` is given."""
    if isinstance(native, ToolPermissionContext):
        call_id: object = native.tool_use_id
    else:
        call_id = dict(native.meta or {}).get(_CALL_ID)
    return ToolContext(call_id=str(call_id or ""), extras={TARGET: native})


def by_full_name(server: str, tools: Iterable[ExportedTool]) -> dict[str, ExportedTool]:
    """The tools, under the names that the CLI gives them."""
    return {full_name(server, tool.name): tool for tool in tools}


def full_name(server: str, tool: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", f"mcp__{server}__{tool}")


def exported(
    registry: Registry, executor: ToolRunner | None = None, ctx: ToolContext | None = None
) -> list[ExportedTool]:
    specs = exportable(registry, TARGET, executor, ctx)
    return [ExportedTool(spec, TARGET, executor=executor, ctx=ctx) for spec in specs]


def reply_of(result: ToolResult) -> dict[str, Any]:
    images = [
        {"type": "image", "data": part.base64, "mimeType": part.media_type}
        for part in result.parts
        if isinstance(part, Image)
    ]
    return {"content": [{"type": "text", "text": result.text}, *images], "is_error": not result.ok}


def serve(name: str, tools: list[ExportedTool], run_id: str = "") -> McpSdkServerConfig:
    # The SDK's own server would validate the arguments, and does not pass on the call's id.
    by_name = {tool.name: tool for tool in tools}
    listed = [
        Tool(name=t.name, description=t.description, input_schema=t.parameters) for t in tools
    ]

    async def list_tools(request: object, params: object) -> ListToolsResult:
        return ListToolsResult(tools=listed)

    async def call_tool(request: object, params: CallToolRequestParams) -> CallToolResult:
        native = replace(bind_context(params), run_id=run_id)
        tool, arguments = by_name[params.name], params.arguments
        result = with_edit(tool, arguments, await tool.run(arguments, native))
        return CallToolResult.model_validate(reply_of(result))

    server = Server(name, version="1.0.0", on_list_tools=list_tools, on_call_tool=call_tool)
    vars(server)["exported"] = tools
    return McpSdkServerConfig(type="sdk", name=name, instance=server)


@checks_types
def claude_sdk_server(
    registry: Registry,
    *,
    executor: ToolRunner | None = None,
    name: str = SERVER,
    ctx: ToolContext | None = None,
) -> McpSdkServerConfig:
    """For `ClaudeAgentOptions(mcp_servers=...)`; approvals go to the executor's port.

    Args:
        registry: The tools.
        executor: Runs the calls; by default, the default executor.
        name: The server's name.
        ctx: The run and the caller of every call; by default, the current context or the
            framework's.
    """
    return serve(name, exported(registry, executor, ctx))


@checks_types
def claude_sdk_tool(
    spec: ToolSpec, *, executor: ToolRunner | None = None, ctx: ToolContext | None = None
) -> SdkMcpTool[Any]:
    """An `SdkMcpTool`, for a `create_sdk_mcp_server` of your own.

    That server refuses bad arguments in its own words; `claude_sdk_server` does not.

    Args:
        spec: The tool.
        executor: Runs the calls; by default, the default executor.
        ctx: The run and the caller of every call; by default, the current context or the
            framework's.
    """
    tool = ExportedTool(spec, TARGET, executor=executor, ctx=ctx)

    async def call(arguments: dict[str, Any]) -> dict[str, Any]:
        return reply_of(with_edit(tool, arguments, await tool.run(arguments)))

    vars(call)["exported"] = tool
    return SdkMcpTool(tool.name, tool.description, tool.parameters, call)


@checks_types
def claude_sdk_tools(
    registry: Registry, *, executor: ToolRunner | None = None, ctx: ToolContext | None = None
) -> list[SdkMcpTool[Any]]:
    """`claude_sdk_tool` for each tool of `registry` that targets the Claude Agent SDK.

    Args:
        registry: The tools.
        executor: Runs the calls; by default, the default executor.
        ctx: The run and the caller of every call; by default, the current context or the
            framework's.
    """
    return [
        claude_sdk_tool(s, executor=executor, ctx=ctx)
        for s in exportable(registry, TARGET, executor, ctx)
    ]
