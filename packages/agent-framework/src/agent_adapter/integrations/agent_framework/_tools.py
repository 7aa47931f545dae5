"""Our tools as Agent Framework's."""

from __future__ import annotations

from typing import Any, ClassVar
from weakref import WeakSet

from agent_framework import Content, FunctionInvocationContext, FunctionTool

from agent_adapter import Registry, ToolContext, ToolSpec
from agent_adapter.authoring import checks_types
from agent_adapter.integrations.base import ExportedTool, ToolRunner, exportable
from agent_adapter.runtime import current_context

from ._pauses import TARGET, past_the_gate

_CONTEXT = "_agent_adapter_context"

used_in_a_context: WeakSet[ExportedTool] = WeakSet()
"""The exports that an agent has held inside a `use_context` block."""


class AgentFrameworkTool(FunctionTool):
    DEFAULT_EXCLUDE: ClassVar[set[str]] = {*FunctionTool.DEFAULT_EXCLUDE, "exported"}

    def __init__(self, tool: ExportedTool) -> None:
        async def call(
            arguments: dict[str, Any], _agent_adapter_context: FunctionInvocationContext | None
        ) -> list[Content]:
            native, turn = await past_the_gate(tool, arguments, _agent_adapter_context)
            result = await tool.run(arguments, native, turn=turn)
            media = [Content.from_data(part.data, part.media_type) for part in result.parts]
            return [Content.from_text(result.text), *media]

        self.exported = tool
        super().__init__(
            name=tool.name,
            description=tool.description,
            approval_mode="never_require" if tool.spec.confirm is False else "always_require",
            func=call,
            input_model=tool.schema_model,
        )

    def __getattribute__(self, name: str) -> Any:
        # Reading the mode is all that the framework does with a tool before it pauses.
        if name == "approval_mode" and current_context() is not None:
            used_in_a_context.add(self.exported)
        return super().__getattribute__(name)

    def __call__(self, /, **arguments: Any) -> Any:
        # As one value, since the base class would take an argument named `self` for its own.
        context = arguments.pop(_CONTEXT, None)
        return super().__call__(arguments, context)

    async def invoke(self, **options: Any) -> Any:
        # The framework puts the id in the context only when function middleware is installed.
        if (context := options.get("context")) is not None:
            context.metadata.setdefault("call_id", options.get("tool_call_id"))
        return await super().invoke(**options)


def agent_framework_tool(
    spec: ToolSpec, *, executor: ToolRunner | None = None, ctx: ToolContext | None = None
) -> FunctionTool:
    """A `FunctionTool` that runs `spec` through the executor; a `confirm` rule makes it pause.

    Args:
        spec: The tool.
        executor: Runs the calls; by default, the default executor.
        ctx: The run and the caller of every call; by default, the current context or the
            framework's.
    """
    return AgentFrameworkTool(ExportedTool(spec, TARGET, executor=executor, ctx=ctx))


@checks_types
def agent_framework_tools(
    registry: Registry, *, executor: ToolRunner | None = None, ctx: ToolContext | None = None
) -> list[FunctionTool]:
    """`agent_framework_tool` for each tool of `registry` that targets Agent Framework.

    Args:
        registry: The tools.
        executor: Runs the calls; by default, the default executor.
        ctx: The run and the caller of every call; by default, the current context or the
            framework's.
    """
    specs = exportable(registry, TARGET, executor, ctx)
    return [agent_framework_tool(spec, executor=executor, ctx=ctx) for spec in specs]
