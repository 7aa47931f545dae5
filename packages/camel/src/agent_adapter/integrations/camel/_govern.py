"""CAMEL's own tools, under an executor."""

from __future__ import annotations

from typing import Any

from camel.toolkits import FunctionTool

from agent_adapter.integrations.base import GovernedTool, Governor, Passage, by_name

from ._tools import AwaitingTool, TwoWays


class _Function(TwoWays):
    def __init__(self, tool: GovernedTool, original: FunctionTool) -> None:
        super().__init__(tool)
        self._governed, self._original = tool, original
        self._names = list(tool.parameters["properties"])

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        arguments = by_name(self._names, args, kwargs)
        return _output(self._governed.call_sync(lambda a: self._original(**a), arguments))

    async def async_call(self, /, *args: Any, **kwargs: Any) -> Any:
        # In the order in which an agent tries them.
        own = getattr(self._original.func, "async_call", self._original.async_call)
        arguments = by_name(self._names, args, kwargs)
        return _output(await self._governed.call(lambda passed: own(**passed), arguments))


def _output(passage: Passage) -> Any:
    return passage.output if passage.is_intact else passage.result.text


def govern_tool(tool: Any, governor: Governor) -> Any:
    """A `FunctionTool` with the schema of `tool`, which admits each call and hands it on."""
    original = tool if isinstance(tool, FunctionTool) else FunctionTool(tool)
    if governor.covers(original.func):
        return tool
    schema = original.get_openai_tool_schema()
    shown = schema["function"]
    governed = governor.tool(shown["name"], shown.get("description"), shown.get("parameters"))
    return AwaitingTool(_Function(governed, original), schema)
