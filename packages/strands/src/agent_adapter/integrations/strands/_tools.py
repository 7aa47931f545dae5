"""Our tools as Strands'."""

from __future__ import annotations

from typing import Any

from strands.types.tools import AgentTool, ToolGenerator, ToolResult, ToolUse
from strands.types.tools import ToolSpec as StrandsSpec

from agent_adapter import Registry, ToolContext, ToolSpec
from agent_adapter.authoring import checks_types
from agent_adapter.integrations.base import ExportedTool, ToolRunner, exportable
from agent_adapter.runtime import new_run_id

from ._media import media_blocks

TARGET = "strands"
_RUN_KEY = "agent_adapter_run_id"


class _RunId(str):
    """An id minted here, unlike one in an invocation state that a client sent."""


def context_of(invocation_state: dict[str, Any], call_id: str = "") -> ToolContext:
    """Strands has no run id, so the first call of an invocation leaves one in its state."""
    if not isinstance(run_id := invocation_state.get(_RUN_KEY), _RunId):
        run_id = invocation_state[_RUN_KEY] = _RunId(new_run_id())
    return ToolContext(
        run_id=str(run_id),
        call_id=call_id,
        thread_id=getattr(invocation_state.get("agent"), "session_id", ""),
        extras={TARGET: invocation_state},
    )


def turn_of(invocation_state: dict[str, Any]) -> str:
    """The cycle of the agent's loop, which stays the same when a hook retries a call."""
    return str(invocation_state.get("event_loop_cycle_id", ""))


def bind_context(native: Any) -> ToolContext:
    """For a Strands `ToolContext` or tool event; the invocation state is `extras["strands"]`."""
    return context_of(native.invocation_state, native.tool_use["toolUseId"])


class StrandsTool(AgentTool):
    def __init__(self, tool: ExportedTool) -> None:
        super().__init__()
        self.exported = tool
        self._spec = StrandsSpec(
            name=tool.name, description=tool.description, inputSchema={"json": _schema(tool)}
        )

    @property
    def tool_name(self) -> str:
        return self.exported.name

    @property
    def tool_spec(self) -> StrandsSpec:
        return self._spec

    @property
    def tool_type(self) -> str:
        return "python"

    async def stream(
        self, tool_use: ToolUse, invocation_state: dict[str, Any], **kwargs: Any
    ) -> ToolGenerator:
        call_id = tool_use["toolUseId"]
        native, turn = context_of(invocation_state, call_id), turn_of(invocation_state)
        result = await self.exported.run(tool_use["input"], native, turn=turn)
        yield ToolResult(
            toolUseId=call_id,
            status="success" if result.ok else "error",
            content=[{"text": result.text}, *media_blocks(result.parts)],
        )


def _schema(tool: ExportedTool) -> dict[str, Any]:
    schema = tool.parameters
    for name, field in schema["properties"].items():
        field = field if isinstance(field, dict) else {}
        # Strands would call an argument that has no type a string.
        if not field.keys() & {"type", "$ref", "anyOf", "oneOf", "allOf"}:
            kinds = ("string", "number", "boolean", "object", "array", "null")
            choices = [{"type": k, "items": {}} if k == "array" else {"type": k} for k in kinds]
            schema["properties"][name] = {**field, "anyOf": choices}
    return schema


def strands_tool(
    spec: ToolSpec, *, executor: ToolRunner | None = None, ctx: ToolContext | None = None
) -> AgentTool:
    """An `AgentTool` that runs `spec` through the executor.

    Args:
        spec: The tool.
        executor: Runs the calls; by default, the default executor.
        ctx: The run and the caller of every call; by default, the current context or the
            framework's.
    """
    return StrandsTool(ExportedTool(spec, TARGET, executor=executor, ctx=ctx))


@checks_types
def strands_tools(
    registry: Registry, *, executor: ToolRunner | None = None, ctx: ToolContext | None = None
) -> list[AgentTool]:
    """`strands_tool` for each tool of `registry` that targets Strands.

    Args:
        registry: The tools.
        executor: Runs the calls; by default, the default executor.
        ctx: The run and the caller of every call; by default, the current context or the
            framework's.
    """
    return [
        strands_tool(spec, executor=executor, ctx=ctx)
        for spec in exportable(registry, TARGET, executor, ctx)
    ]
