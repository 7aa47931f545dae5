"""Semantic Kernel's own functions and plugins, under an executor."""

from __future__ import annotations

import inspect
from collections.abc import AsyncIterator
from typing import Any

from semantic_kernel.filters import FunctionInvocationContext
from semantic_kernel.functions import FunctionResult, KernelFunction, KernelPlugin

from agent_adapter.integrations.base import Governor, Manner, Passage, override

from ._tools import bind_context

_MANNER = Manner(
    value=lambda output: output.value if isinstance(output, FunctionResult) else output
)


def govern_tool(tool: Any, governor: Governor) -> Any:
    """A governed copy of a kernel function, or a plugin of them for a plugin or its object."""
    if inspect.isroutine(tool):
        tool = KernelFunction.from_method(tool)
    if not isinstance(tool, KernelFunction):
        is_plugin = isinstance(tool, KernelPlugin)
        plugin = tool if is_plugin else KernelPlugin.from_object(type(tool).__name__, tool)
        functions = [govern_tool(function, governor) for function in plugin.functions.values()]
        return KernelPlugin(plugin.name, plugin.description, functions)
    if governor.covers(tool):
        return tool
    shown = [p for p in tool.parameters if p.name and p.include_in_function_choices]
    schema = {"properties": {str(p.name): p.schema_data or {} for p in shown}}
    governed = governor.tool(tool.name, tool.description, schema, _MANNER)
    own: Any = type(tool)

    async def admit(context: FunctionInvocationContext) -> Passage:
        # Kernel arguments also hold the prompt's variables.
        given = {n: context.arguments[n] for n in schema["properties"] if n in context.arguments}
        passage = await governed.admit(given, bind_context(context))
        if passage.may_run and passage.is_changed:
            for name in given:
                del context.arguments[name]
            context.arguments.update(passage.arguments)
        return passage

    async def invoke(self: KernelFunction, context: FunctionInvocationContext) -> None:
        async def proceed(arguments: dict[str, Any]) -> FunctionResult | None:
            await own._invoke_internal(self, context)  # noqa: SLF001
            return context.result

        if not (passage := await (await admit(context)).run(proceed)).is_intact:
            context.result = FunctionResult(function=self.metadata, value=passage.result.text)

    async def invoke_stream(self: KernelFunction, context: FunctionInvocationContext) -> None:
        async def own_pieces() -> AsyncIterator[Any]:
            await own._invoke_internal_stream(self, context)  # noqa: SLF001
            value = context.result.value if context.result else ()
            if inspect.isasyncgen(value):
                async for piece in value:
                    yield piece
            else:
                for piece in value:
                    yield piece

        async def pieces() -> AsyncIterator[Any]:
            if (passage := await admit(context)).may_run:
                async for piece in passage.stream(own_pieces()):
                    yield piece
            if passage.unsaid:
                yield passage.unsaid

        context.result = FunctionResult(function=self.metadata, value=pieces())

    members = {"_invoke_internal": invoke, "_invoke_internal_stream": invoke_stream}
    return override(tool.function_copy(), {**members, "exported": governed})
