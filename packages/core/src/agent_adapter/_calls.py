"""A tool call."""

from __future__ import annotations

from typing import Any, Self

from pydantic import Field

from agent_adapter._record import Record, unvalidated
from agent_adapter._tools._decode import decode_arguments


class ToolCall(Record):
    """One call of a tool, requested by a model or by the host."""

    name: str
    """The tool's name."""
    arguments: dict[str, Any] = Field(default_factory=dict)
    """The arguments, under the names that the model sees."""
    id: str = ""
    """The model's id for the call. A call that comes back under its id is not run again."""
    malformed: str = ""
    """Why the model's argument text could not be read; such a call never runs."""

    @classmethod
    def from_json(cls, name: str, text: str, *, id: str = "", cut_off: bool = False) -> Self:
        """The call for a model's argument text; unreadable text gives a `malformed` call.

        Args:
            name: The tool's name.
            text: The arguments as the model wrote them.
            id: The model's id for the call.
            cut_off: Whether the reply ended early, inside or just after this call.
        """
        try:
            return cls(name=name, arguments=decode_arguments(text, cut_off=cut_off), id=id)
        except ValueError as error:
            return cls(name=name, id=id, malformed=str(error))


def valid_call(name: str, arguments: dict[str, Any], id: str) -> ToolCall:
    """A call whose arguments are known to be JSON, without the cost of checking them again."""
    return unvalidated(ToolCall, {"name": name, "arguments": arguments, "id": id, "malformed": ""})
