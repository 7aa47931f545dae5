"""Anthropic's Messages."""

from __future__ import annotations

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

from agent_adapter import File, Image, Message

from .._thinking import THINKING_TYPES
from . import _fields as f
from ._base import MessageFormat

_FOREIGN_BLOCKS = {None, "image_url", "file", "input_text", "input_image", "output_text"}
_TEXT = {"type": "text"}


class AnthropicFormat(MessageFormat[Any]):
    def recognises(self, native: object, /) -> bool:
        return (
            f.is_from(native, "anthropic.")
            and f.get(native, "role") in ("system", "user", "assistant")
            and isinstance(f.get(native, "content"), str | list | tuple)
            and not f.get(native, "tool_calls")
            and not f.types_in(f.get(native, "content")) & _FOREIGN_BLOCKS
        )

    def read(self, native: Any, /) -> list[Message]:
        content = f.get(native, "content")
        results = [
            f.message(
                "tool",
                f.get(block, "content"),
                _piece,
                tool_call_id=f.get(block, "tool_use_id"),
                error_kind="tool-error" if f.get(block, "is_error") else "",
            )
            for block in _of_type(content, "tool_result")
        ]
        if results and len(results) == len(content):
            return results
        calls = [
            f.call(f.get(block, "name"), f.get(block, "input"), f.get(block, "id"))
            for block in _of_type(content, "tool_use")
        ]
        return [*results, f.message(f.get(native, "role"), content, _piece, tool_calls=calls)]

    def write(self, message: Message, /) -> list[Any]:
        if message.role == "tool":
            return self.write_results([message])
        if not message.tool_calls:
            return [{"role": message.role, "content": _content(message)}]
        text = f.with_placeholders(message.content, message.parts)
        calls = [
            {"type": "tool_use", "id": c.id, "name": c.name, "input": deepcopy(c.arguments)}
            for c in message.tool_calls
        ]
        said = [{**_TEXT, "text": text}] if text.strip() else []
        return [{"role": message.role, "content": [*said, *calls]}]

    def write_results(self, results: Sequence[Message], /) -> list[Any]:
        content = [
            {"type": "tool_result", "tool_use_id": result.tool_call_id, "content": _content(result)}
            | ({"is_error": True} if result.error_kind else {})
            for result in results
        ]
        return [{"role": "user", "content": content}]

    def with_text(self, native: Any, index: int, text: str, /) -> Any:
        content = f.get(native, "content")
        places = [n for n, b in enumerate(f.blocks(content)) if f.get(b, "type") == "tool_result"]
        if index == len(places):
            return f.replaced(native, content=f.retexted(content, text, _TEXT, f.has_text))
        content = list(content)
        result = content[places[index]]
        inner = f.retexted(f.get(result, "content"), text, _TEXT, f.has_text)
        content[places[index]] = f.replaced(result, content=inner)
        return f.replaced(native, content=content)

    def without_thinking(self, native: Any, /) -> Any:
        content = f.blocks(f.get(native, "content"))
        rest = [block for block in content if f.get(block, "type") not in THINKING_TYPES]
        if len(rest) == len(content):
            return native
        return f.replaced(native, content=rest) if rest else None


def _of_type(content: Any, kind: str) -> list[Any]:
    return [block for block in f.blocks(content) if f.get(block, "type") == kind]


def _piece(block: Any) -> f.Piece:
    if f.get(block, "type") not in ("image", "document"):
        return f.get(block, "text") or ""
    source, title = f.get(block, "source"), f.get(block, "title")
    if f.get(source, "type") == "text":
        return f.media(f.get(source, "data").encode(errors="replace"), "text/plain", title)
    if f.get(source, "type") == "base64":
        return f.media(f.get(source, "data"), f.get(source, "media_type"), title)
    return f.linked(f.get(source, "url") or f.get(source, "file_id"), title)


def _content(message: Message) -> str | list[f.Json]:
    if not message.parts or message.role not in ("user", "tool"):
        return f.with_placeholders(message.content, message.parts)
    said = [{**_TEXT, "text": message.content}] if message.content else []
    return [*said, *map(_block, message.parts)]


def _block(part: Image | File) -> f.Json:
    source = {"type": "base64", "media_type": part.media_type, "data": part.base64}
    if f.is_image(part):
        return {"type": "image", "source": source}
    if part.media_type.startswith(("text/", "application/json")):
        text = part.data.decode(errors="replace")
        source = {"type": "text", "media_type": "text/plain", "data": text}
    elif part.media_type != "application/pdf":
        return {**_TEXT, "text": part.placeholder}
    return {"type": "document", "source": source, **({"title": part.name} if part.name else {})}
