"""Reading tool calls out of a reply's text."""

from __future__ import annotations

import json
import re
from collections.abc import Collection
from typing import Any

from agent_adapter import ToolCall
from agent_adapter.runtime import quick_id

OPEN, CLOSE = "<tool_call>", "</tool_call>"
_NAME_KEYS = ("name", "tool", "tool_name", "function")
_ARGUMENT_KEYS = ("arguments", "args", "parameters", "input")
_LIST_KEYS = ("tool_calls", "tool_call", "function_call", "function")
_LEAD = re.compile(r"\s*(?:```[a-zA-Z_]*\s*)?")
_decode = json.JSONDecoder(strict=False).raw_decode


class UnreadableCall(Exception):
    """The reply tries to call a tool and fails; the text is for the model."""


def read_calls(reply: str, names: Collection[str]) -> tuple[str, list[ToolCall]]:
    """The text before a reply's calls, and the calls.

    Bare JSON counts only when the reply starts with it, so an example in an answer never runs.
    """
    if calls := _envelope(reply, _skip_lead(reply, 0), names):
        return "", calls
    if (first := reply.find(OPEN)) < 0:
        return reply, []
    position = first
    while position >= 0:
        value, end = _json_at(reply, _skip_lead(reply, position + len(OPEN)))
        calls += _calls(value, names)
        position = reply.find(OPEN, end)
        if "<tool_result" in reply[end : max(position, end)]:
            break  # the model made a result up, and what follows rests on it
    return reply[:first].rstrip(), calls


def settled_length(text: str, *, is_start: bool) -> int:
    """How much of the unshown end of a reply is plain text, however it goes on."""
    if is_start and text.lstrip()[:1] in ("{", "[", "`", "<"):
        return 0
    if (end := text.find(OPEN)) < 0:
        tag = text.rfind("<", -len(OPEN))
        end = tag if tag >= 0 and OPEN.startswith(text[tag:]) else len(text)
    return len(text[:end].rstrip())


def _skip_lead(text: str, position: int) -> int:
    return lead.end() if (lead := _LEAD.match(text, position)) else position


def _envelope(reply: str, position: int, names: Collection[str]) -> list[ToolCall]:
    if reply[position : position + 1] not in ("{", "["):
        return []
    try:
        value, end = _json_at(reply, position)
    except UnreadableCall:
        keys, known = "|".join(_NAME_KEYS), "|".join(map(re.escape, names))
        if OPEN not in reply and re.search(rf"""["']({keys})["']\s*:\s*["']({known})["']""", reply):
            raise
        return []
    calls: list[ToolCall] = []
    while (items := _items(value)) and all(_is_call(item, names) for item in items):
        calls += _calls(value, names)
        position = _skip_lead(reply, _skip_lead(reply, end))
        if reply[position : position + 1] != "{":
            break
        value, end = _json_at(reply, position)
    return calls


def _json_at(text: str, position: int) -> tuple[Any, int]:
    try:
        return _decode(text, position)
    except (ValueError, RecursionError) as error:
        why = getattr(error, "msg", "too large")
        raise UnreadableCall(f"the tool call is not complete, valid JSON ({why})") from None


def _items(value: Any) -> list[Any]:
    """The calls in a list or in an object such as `{"tool_calls": [...]}`."""
    items = []
    pending = [value]
    while pending:
        item = pending.pop()
        inner = _first(item, _LIST_KEYS)
        if isinstance(item, list):
            pending += reversed(item)
        elif isinstance(inner, dict | list):
            pending.append(inner)
        else:
            items.append(item)
    return items


def _first(item: Any, keys: tuple[str, ...]) -> Any:
    return next((item[key] for key in keys if key in item), None) if type(item) is dict else None


def _is_call(item: Any, names: Collection[str]) -> bool:
    name = _first(item, _NAME_KEYS)
    if not isinstance(name, str):
        return False
    if name in names:
        return len(item) == 1 or _first(item, _ARGUMENT_KEYS) is not None
    return bool(item.keys() == {"name", "arguments"})


def _calls(value: Any, names: Collection[str]) -> list[ToolCall]:
    calls = []
    for item in _items(value) or [None]:
        name, arguments = _first(item, _NAME_KEYS), _first(item, _ARGUMENT_KEYS)
        if not isinstance(name, str):
            raise UnreadableCall('a tool call is a JSON object with "name" and "arguments"')
        if name not in names:
            raise UnreadableCall(f"there is no such tool; the tools are {', '.join(names)}")
        if item.keys() - {*_NAME_KEYS, *_ARGUMENT_KEYS, "id", "type"} and arguments is None:
            raise UnreadableCall('the arguments of a tool call belong under "arguments"')
        text = arguments if isinstance(arguments, str) else json.dumps(arguments)
        call = ToolCall.from_json(name, text, id=quick_id("call_"))
        if call.malformed:
            raise UnreadableCall(call.malformed)
        calls.append(call)
    return calls
