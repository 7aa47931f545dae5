"""Our tools as ADK's."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from google.adk.agents.readonly_context import ReadonlyContext
from google.adk.events import Event
from google.adk.tools.base_tool import BaseTool
from google.adk.tools.tool_context import ToolContext as AdkContext
from google.genai import types

from agent_adapter import Registry, ToolContext, ToolResult, ToolSpec
from agent_adapter.authoring import checks_types
from agent_adapter.errors import ApprovalDenied
from agent_adapter.integrations.base import (
    ExportedTool,
    ToolRunner,
    exportable,
    model_visible_error,
)
from agent_adapter.schema import gemini_schema

from ._pauses import remember

TARGET = "adk"
PAYLOAD_KEY = "agent_adapter"


def bind_context(tool_context: ReadonlyContext) -> ToolContext:
    """ADK's invocation as the run, with its session and user; its context is `extras["adk"]`.

    Args:
        tool_context: What ADK hands to a tool.
    """
    return ToolContext(
        run_id=tool_context.invocation_id,
        call_id=getattr(tool_context, "function_call_id", None) or "",
        thread_id=tool_context.session.id,
        user_id=tool_context.user_id,
        extras={TARGET: tool_context},
    )


def turn_of(events: Sequence[Event], call_id: str) -> str:
    """The id of the last of `events` in which the model made a call with this id."""
    for event in reversed(events):
        if any(call.id == call_id for call in event.get_function_calls()):
            return event.id
    return ""


class AdkTool(BaseTool):
    def __init__(self, tool: ExportedTool) -> None:
        super().__init__(name=tool.name, description=tool.description)
        self.exported = tool
        self._schema = gemini_schema(tool.parameters).schema

    def _get_declaration(self) -> types.FunctionDeclaration:
        declaration = types.FunctionDeclaration(
            name=self.name, description=self.description, parameters_json_schema=self._schema
        )
        return declaration.model_copy(deep=True)

    async def run_async(self, *, args: dict[str, Any], tool_context: AdkContext) -> dict[str, Any]:
        if (stopped := await before_call(self.exported, args, tool_context)) is not None:
            return stopped
        native = bind_context(tool_context)
        turn = turn_of(tool_context.session.events, native.call_id)
        return response_of(await self.exported.run(args, native, turn=turn))


async def before_call(
    tool: ExportedTool, args: dict[str, Any], context: AdkContext
) -> dict[str, Any] | None:
    """The response of a call that pauses for a confirmation, or was refused one."""
    # Not `check_require_confirmation`: ADK would answer a denial itself, without the reason.
    native, confirmation = bind_context(context), context.tool_confirmation
    if confirmation is not None:
        return None if confirmation.confirmed else _denial(tool.name, confirmation.payload)
    turn = turn_of(context.session.events, native.call_id)
    if not await tool.needs_approval(args, native, turn=turn):
        return None
    remember(tool, args, native)
    context.request_confirmation(hint=f"Approve this call of {tool.name}?")
    context.actions.skip_summarization = True
    return {"error": "This call is waiting for approval."}


def response_of(result: ToolResult) -> dict[str, Any]:
    if result.error is not None:
        error = {"error": {"kind": result.error.kind, "message": result.error.message}}
        return error if result.edited is None else {**error, "note": result.edit_notice}
    media = [types.Part.from_bytes(data=p.data, mime_type=p.media_type) for p in result.parts]
    return {"result": result.text, **{f"part_{n}": part for n, part in enumerate(media)}}


def _denial(name: str, payload: object) -> dict[str, Any]:
    ours = payload.get(PAYLOAD_KEY) if isinstance(payload, dict) else None
    if isinstance(ours, dict) and "error" in ours:
        return {"error": ours["error"]}
    return model_visible_error(ApprovalDenied("the confirmation was rejected", tool=name))


def adk_tool(
    spec: ToolSpec, *, executor: ToolRunner | None = None, ctx: ToolContext | None = None
) -> BaseTool:
    """A `BaseTool` that runs `spec` through the executor, and asks for confirmation if it must.

    Args:
        spec: The tool.
        executor: Runs the calls; by default, the default executor.
        ctx: The run and the caller of every call; by default, the current context or the
            framework's.
    """
    return AdkTool(ExportedTool(spec, TARGET, executor=executor, ctx=ctx))


@checks_types
def adk_tools(
    registry: Registry, *, executor: ToolRunner | None = None, ctx: ToolContext | None = None
) -> list[BaseTool]:
    """`adk_tool` for each tool of `registry` that targets ADK.

    Args:
        registry: The tools.
        executor: Runs the calls; by default, the default executor.
        ctx: The run and the caller of every call; by default, the current context or the
            framework's.
    """
    return [
        adk_tool(spec, executor=executor, ctx=ctx)
        for spec in exportable(registry, TARGET, executor, ctx)
    ]
