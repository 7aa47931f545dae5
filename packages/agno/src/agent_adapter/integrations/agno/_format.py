"""Agno's messages, for compression and conversion."""

from __future__ import annotations

import json
from typing import Any

from agno.models.message import Message as Native

from agent_adapter import File, Image, Message, ToolCall
from agent_adapter.context import MessageFormat

from ._media import media_fields

_ROLES = {"developer": "system", "model": "assistant"}
# Agno replays these blocks to Anthropic in place of the message's own fields.
_BLOCKS = "content_blocks"
_THINKING = ("thinking", "redacted_thinking")


class AgnoFormat(MessageFormat[Native]):
    def recognises(self, native: object, /) -> bool:
        return isinstance(native, Native)

    def read(self, native: Native, /) -> list[Message]:
        role, content = _ROLES.get(native.role, native.role), native.content or ""
        fields = {
            "role": role,
            "content": content if isinstance(content, str) else "\n".join(map(_text, content)),
            "tool_calls": list(map(_call, native.tool_calls or ())) if role == "assistant" else (),
            "tool_call_id": native.tool_call_id or "",
            "name": native.tool_name or "",
            "parts": _parts(native),
            "error_kind": "tool-error" if native.tool_call_error else "",
        }
        return [Message.model_validate(fields)]

    def write(self, message: Message, /) -> list[Native]:
        calls = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": json.dumps(call.arguments)},
            }
            for call in message.tool_calls
        ]
        native = Native(
            role=message.role,
            content=message.content,
            tool_calls=calls or None,
            tool_call_id=message.tool_call_id or None,
            tool_name=message.name if message.role == "tool" else None,
            tool_call_error=bool(message.error_kind) or None,
            **media_fields(message.parts),
        )
        return [native]

    def with_text(self, native: Native, index: int, text: str, /) -> Native:
        content: Any = text
        if isinstance(native.content, list) and (
            rest := [b for b in native.content if not _text(b)]
        ):
            content = [{"type": "text", "text": text}, *rest]
        data = native.provider_data and _without(native.provider_data, _BLOCKS)
        changes = {"content": content, "compressed_content": None, "provider_data": data}
        return native.model_copy(update=changes)

    def without_thinking(self, native: Native, /) -> Native:
        data = native.provider_data or {}
        blocks = data.get(_BLOCKS) or []
        kept = [block for block in blocks if block.get("type") not in _THINKING]
        if len(kept) == len(blocks) and not (
            data.get("signature") or native.redacted_reasoning_content
        ):
            return native
        changes = {
            "reasoning_content": None,
            "redacted_reasoning_content": None,
            "provider_data": {**_without(data, "signature"), _BLOCKS: kept},
        }
        return native.model_copy(update=changes)


def _without(data: dict[str, Any], key: str) -> dict[str, Any]:
    return {name: value for name, value in data.items() if name != key}


def _text(block: object) -> str:
    if isinstance(block, dict):
        return str(block.get("text") or "")
    return block if isinstance(block, str) else ""


def _call(call: dict[str, Any]) -> ToolCall:
    function = call["function"]
    return ToolCall.from_json(
        function["name"], function.get("arguments") or "{}", id=call.get("id") or ""
    )


def _parts(native: Native) -> list[Image | File]:
    images = [
        Image(image.content, image.mime_type or f"image/{image.format or 'jpeg'}")
        for image in native.images or ()
        if image.content
    ]
    files = [
        File(file.content, file.mime_type or "application/octet-stream", file.filename or "")
        for file in native.files or ()
        if isinstance(file.content, bytes)
    ]
    return [*images, *files]
