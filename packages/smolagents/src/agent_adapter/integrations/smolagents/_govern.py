"""smolagents' own tools, under an executor."""

from __future__ import annotations

import inspect
from typing import Any

from smolagents import Tool  # type: ignore[import-untyped]
from smolagents import tool as as_tool

from agent_adapter import ToolError
from agent_adapter.integrations.base import Governor, by_name, is_unfinished, overridden

from ._tools import bind_context


def govern_tool(tool: Any, governor: Governor) -> Any:
    """A copy of a `Tool` or a function whose `forward` admits each call."""
    if governor.covers(tool):
        return tool
    original = tool if isinstance(tool, Tool) else as_tool(tool)
    # A `CodeAgent` passes any object, which no JSON type describes.
    schema = {"properties": original.inputs}
    governed = governor.tool(original.name, original.description, schema, is_validated=True)
    is_ours = hasattr(original, "exported")
    own = original if is_ours else inspect.getattr_static(original, "forward")
    is_bound = is_ours or "forward" in vars(original)

    def forward(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        # On the copy, which is the one that gets set up.
        run = own if is_bound else own.__get__(self, type(self))
        # An agent passes by position what it could not read as JSON.
        cut_off = len(args) == 1 and not kwargs and is_unfinished(args[0])
        arguments, native = by_name(original.inputs, args, kwargs), bind_context(self)
        passage = governed.call_sync(lambda a: run(**a), arguments, native, cut_off=cut_off)
        result = passage.result
        if not result.ok:
            raise ToolError(result.text)  # code must not go on as if the call had run
        return result.value if result.edited is None else result.text

    members = {"forward": forward, "exported": governed}
    return overridden(original, members | ({"__call__": Tool.__call__} if is_ours else {}))
