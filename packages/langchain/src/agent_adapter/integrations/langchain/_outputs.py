"""What LangChain's own tools give back: a value, a message, or `Command`s that hold one."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.messages.tool import ToolOutputMixin

from agent_adapter import ToolError, ToolResult

from ._content import tool_message


def value_of(output: Any) -> Any:
    """What the model would read of `output`, or a `ToolError` if it tells of a failure."""
    if not _is_langchains(output):
        return output
    if (message := _message_in(output)) is None:
        return None
    return ToolError(message.text) if message.status == "error" else message.content


def retold(output: Any, result: ToolResult, call_id: str) -> Any:
    """`result` for the model. A call that succeeded keeps its artifact and its `Command`."""
    if not call_id:
        return result.text
    if not result.ok or not _is_langchains(output) or (said := _message_in(output)) is None:
        return (
            output
            if result.ok and _is_langchains(output)
            else tool_message(result, call_id=call_id)
        )
    return _with(
        output, said, said.model_copy(update={"content": result.text, "status": "success"})
    )


def _is_langchains(output: Any) -> bool:
    parts = output if isinstance(output, list) and output else [output]
    return all(isinstance(part, ToolOutputMixin) for part in parts)


def _message_in(output: Any) -> ToolMessage | None:
    """The last tool message, since a hand-off puts the whole history before its own."""
    if isinstance(output, ToolMessage):
        return output
    if isinstance(output, ToolOutputMixin):
        return _message_in(getattr(output, "update", None))
    if isinstance(output, Mapping | list):
        parts = list(output.values() if isinstance(output, Mapping) else output)
        return next(filter(None, map(_message_in, reversed(parts))), None)
    return None


def _with(output: Any, old: ToolMessage, new: ToolMessage) -> Any:
    if output is old or _message_in(output) is not old:
        return new if output is old else output
    if isinstance(output, list):
        return [_with(part, old, new) for part in output]
    if isinstance(output, Mapping):
        return {key: _with(part, old, new) for key, part in output.items()}
    return replace(output, update=_with(output.update, old, new))
