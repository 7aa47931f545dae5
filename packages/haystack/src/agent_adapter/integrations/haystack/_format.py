"""Haystack's messages, for compression and conversion."""

from __future__ import annotations

import base64
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from haystack import dataclasses as hs

from agent_adapter import File, Image, Message, ToolCall
from agent_adapter.context import MessageFormat

from ._content import parts_of


class HaystackFormat(MessageFormat[hs.ChatMessage]):
    def recognises(self, native: object, /) -> bool:
        return isinstance(native, hs.ChatMessage)

    def read(self, native: hs.ChatMessage, /) -> list[Message]:
        if results := native.tool_call_results:
            return list(map(_result, results))
        calls = (
            ToolCall(name=call.tool_name, arguments=call.arguments, id=call.id or "")
            for call in native.tool_calls
        )
        return [
            Message(
                role=native.role.value,
                content="\n".join(native.texts),
                parts=_media([*native.images, *native.files]),
                tool_calls=tuple(calls),
                name=native.name or "",
            )
        ]

    def write(self, message: Message, /) -> list[hs.ChatMessage]:
        text, name = message.content, message.name or None
        if message.role == "tool":
            origin = hs.ToolCall(message.name, {}, message.tool_call_id)
            result = parts_of(text, message.parts) if message.parts else text
            return [hs.ChatMessage.from_tool(result, origin, error=bool(message.error_kind))]
        if message.role == "assistant":
            calls = [hs.ToolCall(c.name, c.arguments, c.id) for c in message.tool_calls]
            said = text or (None if calls else "")
            return [hs.ChatMessage.from_assistant(said, name=name, tool_calls=calls)]
        if message.role == "system":
            return [hs.ChatMessage.from_system(text, name=name)]
        return [hs.ChatMessage.from_user(name=name, content_parts=parts_of(text, message.parts))]

    def with_text(self, native: hs.ChatMessage, index: int, text: str, /) -> hs.ChatMessage:
        if not (results := list(native.tool_call_results)):
            return replace(native, _content=_retexted(_parts(native), text))
        old = results[index].result
        new = text if isinstance(old, str) else _retexted(old, text)
        results[index] = replace(results[index], result=new)
        return replace(native, _content=results)

    def without_thinking(self, native: hs.ChatMessage, /) -> hs.ChatMessage | None:
        if not native.reasonings or "claude" not in str(native.meta.get("model", "")):
            return native
        kept = [part for part in _parts(native) if not isinstance(part, hs.ReasoningContent)]
        return replace(native, _content=kept) if kept else None


def _result(result: hs.ToolCallResult) -> Message:
    said = result.result
    parts = said if isinstance(said, list) else [hs.TextContent(str(said))]
    return Message(
        role="tool",
        content="\n".join(part.text for part in parts if isinstance(part, hs.TextContent)),
        parts=_media(parts),
        tool_call_id=result.origin.id or "",
        name=result.origin.tool_name,
        error_kind="tool-error" if result.error else "",
    )


def _media(parts: Sequence[object]) -> tuple[Image | File, ...]:
    found: list[Image | File] = []
    for part in parts:
        if isinstance(part, hs.ImageContent):
            found.append(Image(base64.b64decode(part.base64_image), part.mime_type or "image/jpeg"))
        elif isinstance(part, hs.FileContent):
            media_type = part.mime_type or "application/octet-stream"
            found.append(File(base64.b64decode(part.base64_data), media_type, part.filename or ""))
    return tuple(found)


def _retexted(parts: Sequence[Any], text: str) -> list[Any]:
    others = [part for part in parts if not isinstance(part, hs.TextContent)]
    place = next((n for n, p in enumerate(parts) if isinstance(p, hs.TextContent)), len(others))
    return [*others[:place], hs.TextContent(text), *others[place:]]


def _parts(native: hs.ChatMessage) -> Sequence[Any]:
    return native._content  # noqa: SLF001 (no public attribute has them in order)
