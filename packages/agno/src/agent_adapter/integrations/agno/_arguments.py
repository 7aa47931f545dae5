"""Undoing Agno's reading of the strings "true", "false", "none" and "null" as JSON's values."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from agno.models.message import Message

from agent_adapter import ToolCall, ToolContext

MAX_CALLS = 1000
_READ_AS = {"true": True, "false": False, "none": None, "null": None}
# `acontinue_run` shows a tool no messages, so it gets the words that the gate found.
_words: dict[tuple[str, str], dict[str, str]] = {}


def as_sent(
    arguments: Mapping[str, Any] | None, native: ToolContext, messages: Sequence[Message] | None
) -> dict[str, Any]:
    """`arguments`, with each such value as the model wrote it; a hook's edits stay."""
    restored, key = dict(arguments or {}), (native.run_id, native.call_id)
    if not any(value is None or isinstance(value, bool) for value in restored.values()):
        return restored
    words = _words_in(messages, native.call_id) if messages else _words.get(key, {})
    if words:
        _words[key] = words
        for oldest in list(_words)[:-MAX_CALLS]:
            _words.pop(oldest, None)
    for name, word in words.items():
        if restored.get(name, word) is _READ_AS[word.strip().lower()]:
            restored[name] = word
    return restored


def _words_in(messages: Sequence[Message], call_id: str) -> dict[str, str]:
    calls = (call for message in reversed(messages) for call in message.tool_calls or ())
    made = next((call for call in calls if call.get("id") == call_id), {})
    sent = ToolCall.from_json("call", made.get("function", {}).get("arguments") or "{}").arguments
    return {k: v for k, v in sent.items() if isinstance(v, str) and v.strip().lower() in _READ_AS}
