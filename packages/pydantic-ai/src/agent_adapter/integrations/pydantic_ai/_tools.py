"""Our tools as Pydantic AI's."""

from __future__ import annotations

from typing import Any

from pydantic_ai import (
    ApprovalRequired,
    BinaryContent,
    ModelResponse,
    ModelRetry,
    RunContext,
    Tool,
    ToolReturn,
)

from agent_adapter import Registry, ToolContext, ToolResult, ToolSpec
from agent_adapter.authoring import checks_types, to_text
from agent_adapter.errors import ToolFailed
from agent_adapter.integrations.base import ExportedTool, ToolRunner, exportable

TARGET = "pydantic_ai"
METADATA_KEY = "agent_adapter"


def bind_context(run: RunContext[Any]) -> ToolContext:
    """The ids of a Pydantic AI run; the `RunContext` itself is `extras["pydantic_ai"]`."""
    # Resuming starts a new run there, so the call brings the id of the one that it paused in.
    metadata = run.tool_call_metadata if isinstance(run.tool_call_metadata, dict) else {}
    return ToolContext(
        run_id=metadata.get(METADATA_KEY, {}).get("run_id") or run.run_id or "",
        call_id=run.tool_call_id or "",
        thread_id=run.conversation_id or "",
        extras={TARGET: run},
    )


def origin_of(run: RunContext[Any]) -> tuple[ToolContext, str]:
    """A call's ids and turn, which stay as they were when a saved history is run again."""
    native = bind_context(run)
    metadata = run.tool_call_metadata if isinstance(run.tool_call_metadata, dict) else {}
    if METADATA_KEY in metadata:
        return native, metadata[METADATA_KEY].get("turn", "")
    reply = next((m for m in reversed(run.messages) if isinstance(m, ModelResponse)), None)
    if reply is None:
        return native, ""
    native.run_id = reply.run_id or native.run_id
    return native, f"{reply.run_id}|{reply.provider_response_id}|{reply.timestamp.timestamp()}"


async def pause_if_needed(
    tool: ExportedTool, arguments: dict[str, Any], run: RunContext[Any]
) -> None:
    """Raise `ApprovalRequired` for a call that needs an approval, and has not had the gate's."""
    native, turn = origin_of(run)
    if not run.tool_call_approved and await tool.needs_approval(arguments, native, turn=turn):
        ours = {"tool": tool.id, "run_id": native.run_id, "turn": turn}
        if tool.is_external:  # Pydantic AI has validated them, and filled in the defaults
            ours |= {"name": tool.name, "arguments": to_text(tool.own_names(arguments))}
        raise ApprovalRequired({METADATA_KEY: ours})


def _cause_of(result: ToolResult) -> BaseException | None:
    return result.exception.__cause__ if isinstance(result.exception, ToolFailed) else None


def pydantic_ai_tool(
    spec: ToolSpec, *, executor: ToolRunner | None = None, ctx: ToolContext | None = None
) -> Tool[Any]:
    """A `Tool` that runs `spec` through the executor; a call that needs approval pauses the run.

    Args:
        spec: The tool.
        executor: Runs the calls; by default, the default executor.
        ctx: The run and the caller of every call; by default, the current context or the
            framework's.
    """
    tool = ExportedTool(spec, TARGET, executor=executor, ctx=ctx)

    async def call(run: RunContext[Any], /, **arguments: Any) -> Any:
        await pause_if_needed(tool, arguments, run)
        native, turn = origin_of(run)
        result = await tool.run(arguments, native, turn=turn)
        if result.error is not None and isinstance(cause := _cause_of(result), ModelRetry):
            raise ModelRetry(f"{cause.message}\n\n{result.edit_notice}".strip())
        media = [BinaryContent(part.data, media_type=part.media_type) for part in result.parts]
        return ToolReturn(result.text, content=media) if media else result.text

    vars(call).update({METADATA_KEY: tool.id, "exported": tool})
    return Tool.from_schema(call, tool.name, tool.description, tool.parameters, takes_ctx=True)


@checks_types
def pydantic_ai_tools(
    registry: Registry, *, executor: ToolRunner | None = None, ctx: ToolContext | None = None
) -> list[Tool[Any]]:
    """`pydantic_ai_tool` for each tool of `registry` that targets Pydantic AI.

    Args:
        registry: The tools.
        executor: Runs the calls; by default, the default executor.
        ctx: The run and the caller of every call; by default, the current context or the
            framework's.
    """
    return [
        pydantic_ai_tool(s, executor=executor, ctx=ctx)
        for s in exportable(registry, TARGET, executor, ctx)
    ]
