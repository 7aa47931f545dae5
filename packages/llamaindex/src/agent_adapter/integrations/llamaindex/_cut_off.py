"""Finding out whether LlamaIndex has completed arguments that the model did not finish."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from llama_index.core.llms import ChatMessage
from llama_index.core.workflow import Context

from agent_adapter import ToolCall
from agent_adapter.integrations.base import is_unfinished


async def is_cut_off(workflow: object, name: str, arguments: dict[str, Any]) -> bool:
    """Whether the last reply broke off in a call of this tool, and has no whole one like this."""
    if not isinstance(workflow, Context):
        return False
    messages = await workflow.store.get("scratchpad", default=[])
    reply = next((m for m in reversed(messages) if m.role == "assistant"), None)
    texts = [text for tool, text in _calls_in(reply) if tool == name] if reply else []
    whole = [ToolCall.from_json(name, text) for text in texts if isinstance(text, str)]
    is_whole = any(not call.malformed and call.arguments == arguments for call in whole)
    return any(map(is_unfinished, texts)) and not is_whole


def _calls_in(reply: ChatMessage) -> Iterator[tuple[Any, Any]]:
    for block in reply.blocks:
        yield getattr(block, "tool_name", None), getattr(block, "tool_kwargs", None)
    for call in reply.additional_kwargs.get("tool_calls") or ():
        function = getattr(call, "function", call)
        yield getattr(function, "name", None), getattr(function, "arguments", None)
