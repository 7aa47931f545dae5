"""DSPy's own tools, under an executor."""

from __future__ import annotations

from functools import wraps
from typing import Any

import dspy  # type: ignore[import-untyped]

from agent_adapter.integrations.base import Governor, Passage, by_name, overridden

from ._tools import bind_context


def govern_tool(tool: Any, governor: Governor) -> Any:
    """A governed copy of a `dspy.Tool` or a function."""
    if governor.covers(tool):
        return tool
    original = tool if isinstance(tool, dspy.Tool) else dspy.Tool(tool)
    fields = original.args or {}
    schema = {"properties": fields, "additionalProperties": original.has_kwargs}
    governed = governor.tool(original.name, original.desc, schema)

    @wraps(original.func)
    def func(*args: Any, **kwargs: Any) -> Any:
        arguments, native = by_name(fields, args, kwargs), bind_context(dspy.settings)
        return _output(governed.call_sync(lambda passed: original(**passed), arguments, native))

    async def acall(self: Any, /, **arguments: Any) -> Any:
        native = bind_context(dspy.settings)
        return _output(await governed.call(lambda a: original.acall(**a), arguments, native))

    members = {"__call__": staticmethod(func), "acall": acall, "exported": governed}
    changed = overridden(original, members)
    changed.func = func  # modules that write code call this
    return changed


def _output(passage: Passage) -> Any:
    return passage.output if passage.is_intact else passage.result.text
