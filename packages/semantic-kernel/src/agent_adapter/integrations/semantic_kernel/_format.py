"""Semantic Kernel's chat messages, for compression and conversion."""

from __future__ import annotations

import json
from typing import Any

from semantic_kernel.contents import (
    AuthorRole,
    ChatMessageContent,
    FunctionCallContent,
    FunctionResultContent,
    ImageContent,
    TextContent,
)
from semantic_kernel.contents.binary_content import BinaryContent

from agent_adapter import File, Image, Message, ToolCall
from agent_adapter.context import MessageFormat


class SemanticKernelFormat(MessageFormat[ChatMessageContent]):
    def recognises(self, native: object, /) -> bool:
        return isinstance(native, ChatMessageContent)

    def read(self, native: ChatMessageContent, /) -> list[Message]:
        if results := [item for item in native.items if isinstance(item, FunctionResultContent)]:
            return [
                Message(role="tool", content=str(r), name=r.name or "", tool_call_id=r.id or "")
                for r in results
            ]
        texts, parts, calls = [], [], []
        for item in native.items:
            if isinstance(item, TextContent):
                texts.append(item.text)
            elif isinstance(item, FunctionCallContent):
                calls.append(_call(item))
            elif isinstance(item, BinaryContent) and item.can_read:
                kind = Image if isinstance(item, ImageContent) else File
                parts.append(kind(bytes(item.data), item.mime_type))
            elif isinstance(item, BinaryContent):
                texts.append(f"[attachment: {item.uri}]")
        role: Any = "system" if native.role == AuthorRole.DEVELOPER else native.role.value
        text = "\n".join(texts)
        return [Message(role=role, content=text, parts=tuple(parts), tool_calls=tuple(calls))]

    def write(self, message: Message, /) -> list[ChatMessageContent]:
        images = [p for p in message.parts if message.role == "user" and isinstance(p, Image)]
        notes = [p.placeholder for p in message.parts if p not in images]
        text = "\n".join([message.content, *(n for n in notes if n not in message.content)])
        if message.role == "tool":
            result = FunctionResultContent(id=message.tool_call_id, name=message.name, result=text)
            return [result.to_chat_message_content()]
        items: list[Any] = [TextContent(text=text)] if text or not message.tool_calls else []
        items += [ImageContent(data_uri=image.data_url) for image in images]
        items += [
            FunctionCallContent(id=call.id, name=call.name, arguments=json.dumps(call.arguments))
            for call in message.tool_calls
        ]
        return [ChatMessageContent(role=AuthorRole(message.role), items=items)]

    def with_text(self, native: ChatMessageContent, index: int, text: str, /) -> ChatMessageContent:
        items: list[Any] = list(native.items)
        if results := [
            n for n, item in enumerate(items) if isinstance(item, FunctionResultContent)
        ]:
            items[results[index]] = items[results[index]].model_copy(update={"result": text})
        else:
            said = [item for item in items if isinstance(item, TextContent)]
            edited = said[0].model_copy(update={"text": text}) if said else TextContent(text=text)
            items = [edited, *(item for item in items if not isinstance(item, TextContent))]
        return native.model_copy(update={"items": items})


def _call(call: FunctionCallContent) -> ToolCall:
    given = call.arguments or "{}"
    text = given if isinstance(given, str) else json.dumps(dict(given), default=str)
    return ToolCall.from_json(call.name or "", text, id=call.id or "")
