"""LangChain's messages, for compression and conversion."""

from __future__ import annotations

from typing import Any

from langchain_core import messages as lc

from agent_adapter import Message, ToolCall
from agent_adapter.context import MessageFormat

from ._content import content_of, media_in

__all__ = ["LangChainFormat"]

_THINKING = ("thinking", "redacted_thinking")
_ROLES: dict[Any, Any] = {
    lc.SystemMessage: "system",
    lc.AIMessage: "assistant",
    lc.ToolMessage: "tool",
    lc.FunctionMessage: "tool",
}
_NAMED_ROLES = {"system": "system", "developer": "system", "assistant": "assistant"}


class LangChainFormat(MessageFormat[lc.BaseMessage]):
    """The `langchain` and `langgraph` formats."""

    def recognises(self, native: object, /) -> bool:
        return isinstance(native, lc.BaseMessage)

    def read(self, native: lc.BaseMessage, /) -> list[Message]:
        if isinstance(native, lc.RemoveMessage):
            return []
        named: Any = _NAMED_ROLES.get(getattr(native, "role", ""), "user")
        blocks = [] if isinstance(native.content, str) else native.content_blocks
        return [
            Message(
                role=next((r for kind, r in _ROLES.items() if isinstance(native, kind)), named),
                content=str(native.text),
                parts=tuple(filter(None, map(media_in, blocks))),
                tool_calls=_calls(native) if isinstance(native, lc.AIMessage) else (),
                tool_call_id=getattr(native, "tool_call_id", ""),
                name=native.name or "",
                error_kind="tool-error" if getattr(native, "status", "") == "error" else "",
            )
        ]

    def write(self, message: Message, /) -> list[lc.BaseMessage]:
        content, name = content_of(message.content, message.parts), message.name or None
        if message.role == "tool":
            status = "error" if message.error_kind else "success"
            call_id = message.tool_call_id
            return [lc.ToolMessage(content, tool_call_id=call_id, name=name, status=status)]
        if message.role == "assistant":
            calls = [{"name": c.name, "args": c.arguments, "id": c.id} for c in message.tool_calls]
            return [lc.AIMessage(content, name=name, tool_calls=calls)]
        kind = lc.SystemMessage if message.role == "system" else lc.HumanMessage
        return [kind(content, name=name)]

    def with_text(self, native: lc.BaseMessage, index: int, text: str, /) -> lc.BaseMessage:
        if isinstance(native.content, str):
            return native.model_copy(update={"content": text})
        blocks = [{"type": "text", "text": b} if isinstance(b, str) else b for b in native.content]
        place = next((n for n, block in enumerate(blocks) if block.get("type") == "text"), None)
        content = [block for block in blocks if block.get("type") != "text"]
        if place is None:
            content.append({"type": "text", "text": text})
        else:
            content.insert(place, {**blocks[place], "text": text})
        return native.model_copy(update={"content": content})

    def without_thinking(self, native: lc.BaseMessage, /) -> lc.BaseMessage | None:
        if not isinstance(native, lc.AIMessage) or isinstance(native.content, str):
            return native
        is_claude = native.response_metadata.get("model_provider") == "anthropic"
        kinds = (*_THINKING, "reasoning") if is_claude else _THINKING
        kept = [b for b in native.content if isinstance(b, str) or b.get("type") not in kinds]
        if len(kept) == len(native.content):
            return native
        return native.model_copy(update={"content": kept}) if kept or native.tool_calls else None


def _calls(native: lc.AIMessage) -> tuple[ToolCall, ...]:
    valid = [
        ToolCall(name=call["name"], arguments=call["args"], id=call["id"] or "")
        for call in native.tool_calls
    ]
    invalid = [
        ToolCall.from_json(call["name"] or "", call["args"] or "", id=call["id"] or "")
        for call in native.invalid_tool_calls
    ]
    return (*valid, *invalid)
