"""AG2's own tools and toolkits, under an executor."""

from __future__ import annotations

import inspect
import json
from contextlib import suppress
from copy import copy
from typing import Any

from ag2 import Context
from ag2 import tool as as_tool
from ag2.events import ToolCallEvent, ToolErrorEvent, ToolResult, ToolResultEvent
from ag2.exceptions import HumanInputError
from ag2.tools import Toolkit
from ag2.tools.final import FunctionTool

from agent_adapter.integrations.base import Governor, Manner, overridden

from ._tools import failed, native_of, turn_of


def _value(event: ToolResultEvent) -> Any:
    if isinstance(event, ToolErrorEvent):
        return event.error
    parts = [getattr(p, "content", None) or getattr(p, "data", None) for p in event.result.parts]
    return parts[0] if len(parts) == 1 else parts


_MANNER = Manner(value=_value, steers=(HumanInputError,))


def govern_tool(tool: Any, governor: Governor) -> Any:
    """A governed copy of a `FunctionTool`, a function or a `Toolkit`."""
    if governor.covers(tool):
        return tool
    if isinstance(tool, Toolkit) and type(tool).schemas is Toolkit.schemas:
        kit = copy(tool)
        kit._tools = {t.name: govern_tool(t, governor) for t in tool.tools}  # noqa: SLF001
        return kit
    original = as_tool(tool) if inspect.isroutine(tool) else tool
    if not isinstance(original, FunctionTool):
        governor.refuse(getattr(tool, "name", type(tool).__name__), "it is not a function tool")
        return tool
    shown = original.schema.function
    governed = governor.tool(shown.name, shown.description, shown.parameters, _MANNER)

    async def call(self: FunctionTool, event: ToolCallEvent, context: Context) -> ToolResultEvent:
        arguments: Any = event.arguments
        with suppress(ValueError):  # a middleware may have changed these, and not the text
            arguments = event.serialized_arguments
        native, turn = native_of(event, context), turn_of(event, context)
        passage = await governed.admit(arguments, native, turn=turn)
        if passage.may_run and passage.is_changed:
            event = copy(event)
            event.serialized_arguments = passage.arguments
            event.arguments = json.dumps(governed.own_names(passage.arguments))
        output = (await passage.run(lambda _: original(event, context))).output
        if passage.is_intact and not isinstance(output, ToolErrorEvent):
            return output  # type: ignore[no-any-return]
        if not passage.result.ok:
            return failed(event, passage.result.text)
        is_final = output is not None and output.result.final
        return ToolResultEvent.from_call(event, ToolResult(passage.result.text, final=is_final))

    return overridden(original, {"__call__": call, "exported": governed})
