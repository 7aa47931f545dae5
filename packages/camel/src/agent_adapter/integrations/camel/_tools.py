"""Our tools as CAMEL's."""

from __future__ import annotations

from typing import Any

from camel.toolkits import FunctionTool

from agent_adapter import Registry, ToolContext, ToolSpec
from agent_adapter.authoring import checks_types
from agent_adapter.integrations.base import ExportedTool, ToolRunner, exportable
from agent_adapter.schema import openai_schema

TARGET = "camel"
# `FunctionTool.__call__` takes the arguments as keywords beside its own `self`.
_RESERVED = ("self",)


class TwoWays:
    """A cloned agent keeps only a tool's function, so that has both ways to run."""

    def __init__(self, tool: ExportedTool) -> None:
        self.exported = tool
        self.__name__, self.__doc__ = tool.name, tool.description

    def __call__(self, /, **arguments: Any) -> str:
        # No images: CAMEL would put them between parallel calls' results, which OpenAI refuses.
        return self.exported.run_sync(arguments).text

    async def async_call(self, /, **arguments: Any) -> str:
        return (await self.exported.run(arguments)).text


class AwaitingTool(FunctionTool):
    async def async_call(self, *args: Any, **arguments: Any) -> Any:
        # CAMEL's own would use a thread, and lose the current context.
        if isinstance(self.func, TwoWays):
            return await self.func.async_call(*args, **arguments)
        return await super().async_call(*args, **arguments)

    @staticmethod
    def validate_openai_tool_schema(openai_tool_schema: dict[str, Any]) -> None:
        """The schema is sound; CAMEL would warn of each argument that has no description."""


def _schema(tool: ExportedTool, strict: bool) -> dict[str, Any]:
    wire = openai_schema(tool.parameters, strict=strict)
    function = {"name": tool.name, "description": tool.description, "parameters": wire.schema}
    return {"type": "function", "function": {**function, "strict": wire.strict}}


@checks_types
def openai_tool_schema(spec: ToolSpec, *, strict: bool = True) -> dict[str, Any]:
    """`spec` as CAMEL shows it to a model; strict only if OpenAI's strict mode can express it.

    Args:
        spec: The tool.
        strict: Whether to ask for strict mode, where it can express the schema.
    """
    return _schema(ExportedTool(spec, reserved=_RESERVED), strict)


@checks_types
def camel_tool(
    spec: ToolSpec,
    *,
    executor: ToolRunner | None = None,
    strict: bool = True,
    ctx: ToolContext | None = None,
) -> FunctionTool:
    """A `FunctionTool` that runs `spec` through the executor.

    Args:
        spec: The tool.
        executor: Runs the calls; by default, the default executor.
        strict: Whether to ask for strict mode, where it can express the schema.
        ctx: The run and the caller of every call; by default, the current context or the
            framework's.
    """
    tool = ExportedTool(spec, TARGET, executor=executor, ctx=ctx, reserved=_RESERVED)
    return AwaitingTool(TwoWays(tool), _schema(tool, strict))


@checks_types
def camel_tools(
    registry: Registry,
    *,
    executor: ToolRunner | None = None,
    strict: bool = True,
    ctx: ToolContext | None = None,
) -> list[FunctionTool]:
    """`camel_tool` for each tool of `registry` that targets CAMEL.

    Args:
        registry: The tools.
        executor: Runs the calls; by default, the default executor.
        strict: Whether to ask for strict mode, where it can express the schema.
        ctx: The run and the caller of every call; by default, the current context or the
            framework's.
    """
    specs = exportable(registry, TARGET, executor, ctx)
    return [camel_tool(spec, executor=executor, strict=strict, ctx=ctx) for spec in specs]
