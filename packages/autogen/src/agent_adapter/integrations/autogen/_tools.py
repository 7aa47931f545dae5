"""Our tools as AutoGen's."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, cast

from autogen_core import CancellationToken, trace_tool_span
from autogen_core.tools import BaseTool, ParametersSchema, ToolSchema
from pydantic import BaseModel

from agent_adapter import Registry, ToolContext, ToolError, ToolSpec
from agent_adapter.authoring import checks_types
from agent_adapter.errors import SchemaNotPortable
from agent_adapter.integrations.base import ExportedTool, ToolRunner, exportable
from agent_adapter.schema import inline_refs

TARGET = "autogen"


@dataclass(frozen=True)
class AutoGenCall:
    """What AutoGen hands to a tool; it is `ctx.extras["autogen"]`."""

    call_id: str
    """AutoGen's id for the call."""
    cancellation_token: Any
    """AutoGen's token, by which the call can be cancelled."""
    tool: Any = None
    """The AutoGen tool that was called."""


def bind_context(call: AutoGenCall) -> ToolContext:
    """The id of an AutoGen call; AutoGen tells a tool of no run."""
    return ToolContext(call_id=call.call_id, extras={TARGET: call})


class _Tool(BaseTool[BaseModel, Any]):
    def __init__(self, tool: ExportedTool) -> None:
        super().__init__(tool.schema_model, str, tool.name, tool.description)
        self.exported = tool
        try:
            # Some of AutoGen's clients pass on only `properties` and `required`.
            self._parameters = inline_refs(tool.parameters)
        except SchemaNotPortable:
            self._parameters = tool.parameters

    @property
    def schema(self) -> ToolSchema:
        parameters = cast(ParametersSchema, self._parameters)
        return ToolSchema(name=self.name, description=self.description, parameters=parameters)

    async def run(self, args: BaseModel, cancellation_token: CancellationToken) -> str:
        return await self.run_json(args.model_dump(), cancellation_token)

    async def run_json(
        self,
        args: Mapping[str, Any],
        cancellation_token: CancellationToken,
        call_id: str | None = None,
    ) -> str:
        native = bind_context(AutoGenCall(call_id or "", cancellation_token, self))
        with trace_tool_span(self.name, tool_description=self.description, tool_call_id=call_id):
            result = await self.exported.run(args, native)
            if not result.ok:
                # A workbench gives the model an exception's text, marked as an error.
                raise ToolError(result.text)
        return result.text


def autogen_tool(
    spec: ToolSpec, *, executor: ToolRunner | None = None, ctx: ToolContext | None = None
) -> BaseTool[BaseModel, Any]:
    """A `BaseTool` that runs `spec` through the executor.

    Args:
        spec: The tool.
        executor: Runs the calls; by default, the default executor.
        ctx: The run and the caller of every call; by default, the current context or the
            framework's.
    """
    return _Tool(ExportedTool(spec, TARGET, executor=executor, ctx=ctx))


@checks_types
def autogen_tools(
    registry: Registry, *, executor: ToolRunner | None = None, ctx: ToolContext | None = None
) -> list[BaseTool[BaseModel, Any]]:
    """`autogen_tool` for each tool of `registry` that targets AutoGen.

    Args:
        registry: The tools.
        executor: Runs the calls; by default, the default executor.
        ctx: The run and the caller of every call; by default, the current context or the
            framework's.
    """
    return [
        autogen_tool(s, executor=executor, ctx=ctx)
        for s in exportable(registry, TARGET, executor, ctx)
    ]
