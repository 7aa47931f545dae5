"""LlamaIndex's messages, for compression and conversion."""

from __future__ import annotations

import base64
from typing import Any

from llama_index.core.base.llms.types import (
    ChatMessage,
    DocumentBlock,
    ImageBlock,
    TextBlock,
    ThinkingBlock,
    ToolCallBlock,
)

from agent_adapter import File, Image, Message, ToolCall
from agent_adapter.context import MessageFormat

from ._blocks import blocks_of

_ROLES: dict[str, Any] = {
    "developer": "system",
    "function": "tool",
    "chatbot": "assistant",
    "model": "assistant",
}


class LlamaIndexFormat(MessageFormat[ChatMessage]):
    def recognises(self, native: object, /) -> bool:
        return isinstance(native, ChatMessage)

    def read(self, native: ChatMessage, /) -> list[Message]:
        role, extra = _ROLES.get(native.role.value, native.role.value), native.additional_kwargs
        return [
            Message(
                role=role,
                content=native.content or "",
                parts=tuple(filter(None, map(_media, native.blocks))),
                tool_calls=_calls(native),
                tool_call_id=extra.get("tool_call_id") or "" if role == "tool" else "",
                name=extra.get("name") or "",
            )
        ]

    def write(self, message: Message, /) -> list[ChatMessage]:
        blocks = blocks_of(message.content, message.parts)
        if not message.content and (message.parts or message.tool_calls):
            del blocks[0]
        blocks += (
            ToolCallBlock(tool_call_id=call.id, tool_name=call.name, tool_kwargs=call.arguments)
            for call in message.tool_calls
        )
        extra = {"tool_call_id": message.tool_call_id} if message.role == "tool" else {}
        return [ChatMessage(role=message.role, blocks=blocks, additional_kwargs=extra)]

    def with_text(self, native: ChatMessage, index: int, text: str, /) -> ChatMessage:
        texts = [n for n, block in enumerate(native.blocks) if isinstance(block, TextBlock)]
        blocks: list[Any] = [b for b in native.blocks if not isinstance(b, TextBlock)]
        blocks.insert(texts[0] if texts else len(blocks), TextBlock(text=text))
        return native.model_copy(update={"blocks": blocks})

    def without_thinking(self, native: ChatMessage, /) -> ChatMessage | None:
        kept = [
            block
            for block in native.blocks
            if not (
                isinstance(block, ThinkingBlock) and "signature" in block.additional_information
            )
        ]
        if len(kept) == len(native.blocks):
            return native
        return native.model_copy(update={"blocks": kept}) if kept else None


def _media(block: object) -> Image | File | None:
    if isinstance(block, ImageBlock) and isinstance(block.image, bytes):
        return Image(base64.b64decode(block.image), block.image_mimetype or "image/png")
    if isinstance(block, DocumentBlock) and isinstance(block.data, bytes):
        media_type = block.document_mimetype or "application/octet-stream"
        return File(base64.b64decode(block.data), media_type, block.title or "")
    return None


def _calls(native: ChatMessage) -> tuple[ToolCall, ...]:
    if blocks := [block for block in native.blocks if isinstance(block, ToolCallBlock)]:
        return tuple(_call(b.tool_name, b.tool_kwargs, b.tool_call_id) for b in blocks)
    # Some model clients keep only the provider's own calls.
    calls = []
    for call in native.additional_kwargs.get("tool_calls") or ():
        fields = dict(call)
        function = dict(fields.get("function") or fields)
        arguments = function.get("arguments") or function.get("input") or function.get("args")
        calls.append(_call(function["name"], arguments or {}, fields.get("id")))
    return tuple(calls)


def _call(name: str, arguments: dict[str, Any] | str, call_id: str | None) -> ToolCall:
    if isinstance(arguments, str):
        return ToolCall.from_json(name, arguments, id=call_id or "")
    return ToolCall(name=name, arguments=arguments, id=call_id or "")
