"""Haystack's own tools and toolsets, under an executor."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from haystack.components.agents import State
from haystack.tools import Toolset
from haystack.tools.errors import ToolInvocationError
from haystack.tools.from_function import create_tool_from_function
from haystack.tools.tool import Tool

from agent_adapter.integrations.base import Governor, Passage, overridden


def govern_tool(tool: Any, governor: Governor) -> Any:
    """A governed copy of a `Tool`, a function or a `Toolset`."""
    if governor.covers(tool):
        return tool
    if isinstance(tool, Toolset):
        return _govern_toolset(tool, governor)
    original = tool if isinstance(tool, Tool) else create_tool_from_function(tool)
    governed = governor.tool(original.name, original.description, original.parameters)
    shown = original.parameters.get("properties", {})
    from_state = set((original.inputs_from_state or {}).values()) - shown.keys()

    def split(given: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        injected = {k: v for k, v in given.items() if k in from_state or isinstance(v, State)}
        return {k: v for k, v in given.items() if k not in injected}, injected

    def invoke(self: Tool, /, **given: Any) -> Any:
        arguments, injected = split(given)
        passage = governed.call_sync(lambda a: original.invoke(**a, **injected), arguments)
        return _output(passage, original)

    async def invoke_async(self: Tool, /, **given: Any) -> Any:
        arguments, injected = split(given)
        passage = await governed.call(lambda a: original.invoke_async(**a, **injected), arguments)
        return _output(passage, original)

    members = {"invoke": invoke, "invoke_async": invoke_async, "exported": governed}
    return overridden(original, members)


def _output(passage: Passage, tool: Tool) -> Any:
    result = passage.result
    if passage.is_intact:
        return passage.output
    if result.ok and not (tool.outputs_to_string or tool.outputs_to_state):
        return result.text
    # The tool's handlers take only a value of its own kind.
    if result.ok and type(result.value) is type(passage.output):
        if result.edited is None:
            return result.value
        if isinstance(result.value, Mapping) and not tool.outputs_to_string:
            return {**result.value, "note": result.edit_notice}
    text = f"The call succeeded. {result.text}" if result.ok else result.text
    raise ToolInvocationError(text, tool_name=tool.name)


def _govern_toolset(toolset: Toolset, governor: Governor) -> Toolset:
    own: Any = type(toolset)

    def each(self: Toolset) -> Iterator[Tool]:
        return (govern_tool(tool, governor) for tool in own.__iter__(self))

    def selectable(self: Toolset) -> list[Tool]:
        return [govern_tool(tool, governor) for tool in own.get_selectable_tools(self)]

    def item(self: Toolset, index: int) -> Any:
        return govern_tool(own.__getitem__(self, index), governor)

    def spawn(self: Toolset, *args: Any, **options: Any) -> Any:
        return govern_tool(own.spawn(self, *args, **options), governor)

    members = {"__iter__": each, "get_selectable_tools": selectable, "__getitem__": item}
    return overridden(toolset, {**members, "spawn": spawn, "exported": governor})
