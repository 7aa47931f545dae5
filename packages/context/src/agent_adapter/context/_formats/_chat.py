"""OpenAI's Chat Completions messages."""

from __future__ import annotations

from typing import Any

from agent_adapter import File, Image, Message, ToolCall

from . import _fields as f
from ._base import MessageFormat

_ROLES = ("system", "developer", "user", "assistant", "tool", "function")
_BLOCKS = {"text", "image_url", "input_audio", "file", "refusal", "audio_url", "video_url"}


class ChatFormat(MessageFormat[Any]):
    def recognises(self, native: object, /) -> bool:
        return (
            f.is_from(native, "openai.", "litellm.")
            and f.get(native, "role") in _ROLES
            and f.get(native, "type") is None
            and f.get(native, "parts") is None
            and f.types_in(f.get(native, "content")) <= _BLOCKS
        )

    def read(self, native: Any, /) -> list[Message]:
        role, calls = f.get(native, "role"), list(map(_call, f.get(native, "tool_calls") or ()))
        if legacy := f.get(native, "function_call"):
            calls.append(f.call(f.get(legacy, "name"), f.get(legacy, "arguments"), ""))
        return [
            f.message(
                "tool" if role == "function" else role,
                f.get(native, "content") or f.get(native, "refusal"),
                _piece,
                tool_calls=calls,
                tool_call_id=f.get(native, "tool_call_id") or "",
                name=f.get(native, "name") or "",
            )
        ]

    def write(self, message: Message, /) -> list[Any]:
        text = f.with_placeholders(message.content, message.parts)
        native: f.Json = {"role": message.role, "content": text}
        if message.role == "tool":
            native["tool_call_id"] = message.tool_call_id
        elif message.name:
            native["name"] = message.name
        if message.role == "user" and message.parts:
            said = [{"type": "text", "text": message.content}] if message.content else []
            native["content"] = [*said, *map(_block, message.parts)]
        if message.tool_calls:
            native["content"] = text or None
            native["tool_calls"] = [
                {
                    "id": call.id,
                    "type": "function",
                    "function": {"name": call.name, "arguments": f.arguments_text(call)},
                }
                for call in message.tool_calls
            ]
        return [native]

    def with_text(self, native: Any, index: int, text: str, /) -> Any:
        content = f.retexted(f.get(native, "content"), text, {"type": "text"}, f.has_text)
        return f.replaced(native, content=content)

    def without_thinking(self, native: Any, /) -> Any:
        # Where LiteLLM keeps Anthropic's blocks.
        if not f.get(native, "thinking_blocks"):
            return native
        return f.replaced(native, thinking_blocks=None)


def _call(call: Any) -> ToolCall:
    if custom := f.get(call, "custom"):
        return f.call(f.get(custom, "name"), {"input": f.get(custom, "input")}, f.get(call, "id"))
    function = f.get(call, "function")
    return f.call(f.get(function, "name"), f.get(function, "arguments"), f.get(call, "id"))


def _piece(block: Any) -> f.Piece:
    kind = f.get(block, "type")
    body = f.get(block, kind)
    if kind in ("text", "refusal"):
        return body or ""
    if kind == "input_audio":
        return f.media(f.get(body, "data"), f"audio/{f.get(body, 'format')}")
    if kind == "file":
        return f.linked(f.get(body, "file_data") or f.get(body, "file_id"), f.get(body, "filename"))
    return f.linked(body if isinstance(body, str) else f.get(body, "url"))


def _block(part: Image | File) -> f.Json:
    if f.is_image(part):
        return {"type": "image_url", "image_url": {"url": part.data_url}}
    if part.media_type in ("audio/wav", "audio/mp3"):
        audio = {"data": part.base64, "format": part.media_type.removeprefix("audio/")}
        return {"type": "input_audio", "input_audio": audio}
    return {"type": "file", "file": {"filename": f.file_name(part), "file_data": part.data_url}}
