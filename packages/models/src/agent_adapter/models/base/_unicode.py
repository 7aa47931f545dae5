"""Mending lone surrogates, which JSON can carry and which UTF-8, and so every store, cannot."""

from __future__ import annotations

from operator import itemgetter
from typing import Any

from pydantic_core import to_json

from agent_adapter import LLMResponse, ToolCall
from agent_adapter.authoring import Record

_SAID = itemgetter("text", "reasoning", "id", "raw_finish_reason", "parsed")
_NOT_TEXT = "the arguments hold text that is not valid Unicode"


def well_formed(value: Any) -> Any:
    """`value` with the halves of each pair joined, and U+FFFD for a half that is alone.

    Args:
        value: Text, or JSON data that holds some.
    """
    if isinstance(value, str):
        if value.isascii():
            return value
        return value.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
    if type(value) is dict:
        return {well_formed(name): well_formed(item) for name, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(well_formed, value))
    if not isinstance(value, Record):
        return value
    fields = well_formed(dict(value))
    if isinstance(value, ToolCall) and fields["arguments"] != value.arguments:
        # A tool must not run on a guess at what the model meant.
        fields |= {"arguments": {}, "malformed": _NOT_TEXT}
    return value.copy_with(**fields)


def well_formed_reply(reply: LLMResponse) -> LLMResponse:
    """`reply`, mended if it cannot be written as UTF-8.

    Args:
        reply: The model's reply.
    """
    try:
        # Plain replies, field by field: that is several times faster than the whole model.
        fields = vars(reply)
        is_plain = not (fields["message"].raw or fields["citations"] or fields["server_tool_calls"])
        said = (_SAID(fields), *map(vars, fields["tool_calls"]))
        to_json(said if is_plain else reply, serialize_unknown=True)
    except ValueError:
        mended: LLMResponse = well_formed(reply)
        return mended
    return reply


class PairJoiner:
    """Makes the pieces of a streamed text well formed; one may end in the middle of a pair."""

    def __init__(self) -> None:
        self._half = ""

    def shown(self, piece: str) -> str:
        """What can be shown now that `piece` has come."""
        text, self._half = self._half + piece, ""
        if "\ud800" <= text[-1:] <= "\udbff":
            text, self._half = text[:-1], text[-1]
        shown: str = well_formed(text)
        return shown
