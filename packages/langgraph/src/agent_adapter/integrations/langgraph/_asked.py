"""The calls that a model's message asks for."""

from __future__ import annotations

from typing import Any

from langchain_core.messages import AIMessage

UNREADABLE = "the arguments were cut off or could not be read; send the call again"
_EARLY_ENDS = {"length", "max_tokens", "model_context_window_exceeded", "incomplete"}


def calls_of(message: AIMessage) -> list[dict[str, Any]]:
    """The message's calls; `args` is None for one that must not run."""
    calls: list[dict[str, Any]] = [dict(call) for call in message.tool_calls]
    if calls and _ended_early(message):
        # LangChain closes cut-off JSON, so an amount of 10 may be the start of 1000.
        calls[-1]["args"] = None
    for call in message.invalid_tool_calls:
        calls.append({**call, "args": (call["args"] or "").strip() or None})
    return calls


def _ended_early(message: AIMessage) -> bool:
    names = ("finish_reason", "stop_reason", "stopReason", "status")
    return any(str(message.response_metadata.get(name)).lower() in _EARLY_ENDS for name in names)
