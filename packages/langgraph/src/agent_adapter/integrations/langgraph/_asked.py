"""The calls that a model's message asks for."""

from __future__ import annotations

from typing import Any

from langchain_core.messages import AIMessage

from agent_adapter.integrations.langchain import ended_early

UNREADABLE = "the arguments were cut off or could not be read; send the call again"


def calls_of(message: AIMessage) -> list[dict[str, Any]]:
    """The message's calls; `args` is None for one that must not run."""
    calls: list[dict[str, Any]] = [dict(call) for call in message.tool_calls]
    if calls and ended_early(message):
        calls[-1]["args"] = None
    for call in message.invalid_tool_calls:
        calls.append({**call, "args": (call["args"] or "").strip() or None})
    return calls
