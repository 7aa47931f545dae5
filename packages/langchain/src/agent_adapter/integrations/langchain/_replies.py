"""What a tool in a graph can learn of the model's reply that called it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableConfig

_EARLY_ENDS = {"length", "max_tokens", "model_context_window_exceeded", "incomplete"}
_READ = "__pregel_read"


def ended_early(message: AIMessage) -> bool:
    """Whether the reply broke off. LangChain closes its JSON, so 10 may be the start of 1000.

    Args:
        message: The model's reply.
    """
    names = ("finish_reason", "stop_reason", "stopReason", "status")
    return any(str(message.response_metadata.get(name)).lower() in _EARLY_ENDS for name in names)


def messages_of(config: RunnableConfig, key: str = "messages") -> Sequence[object]:
    """The messages in the state of the running graph; none outside a graph."""
    if (read := (config.get("configurable") or {}).get(_READ)) is None:
        return ()
    for channel in (key, "__root__"):
        try:
            messages: Any = read(channel)
        except KeyError:
            continue
        return messages if isinstance(messages, list) else ()
    return ()


def is_cut_off(messages: Sequence[object], call_id: str) -> bool:
    """Whether the call is the one in which the latest reply broke off."""
    reply = next((m for m in reversed(messages) if isinstance(m, AIMessage)), None)
    if reply is None or not reply.tool_calls or not ended_early(reply):
        return False
    return (reply.tool_calls[-1]["id"] or "") == call_id
