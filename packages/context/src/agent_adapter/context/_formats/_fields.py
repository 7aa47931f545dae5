"""Reading and copying what is either a dict or an SDK's model object."""

from __future__ import annotations

import base64
import mimetypes
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from agent_adapter import File, Image, Message, ToolCall

from .._tokens import json_text

Json = dict[str, Any]
Piece = str | Image | File


def is_from(native: object, *packages: str) -> bool:
    """Whether `native` is a dict, or an object of one of the packages."""
    return isinstance(native, Mapping) or any(
        base.__module__.startswith(packages) for base in type(native).__mro__
    )


def get(item: Any, name: str) -> Any:
    return item.get(name) if isinstance(item, Mapping) else getattr(item, name, None)


def replaced(item: Any, **changes: Any) -> Any:
    return {**item, **changes} if isinstance(item, Mapping) else item.model_copy(update=changes)


def blocks(content: Any) -> list[Any]:
    """The blocks of a content; none when it is a string."""
    return list(content) if isinstance(content, list | tuple) else []


def types_in(content: Any) -> set[Any]:
    return {get(block, "type") for block in blocks(content)}


def message(role: Any, content: Any, read: Callable[[Any], Piece], **fields: Any) -> Message:
    """The message for a content that is a string or blocks."""
    pieces = [content] if isinstance(content, str) else list(map(read, content or ()))
    return Message(
        role="system" if role == "developer" else role,
        content="\n".join(piece for piece in pieces if isinstance(piece, str) and piece),
        parts=tuple(piece for piece in pieces if not isinstance(piece, str)),
        **fields,
    )


def call(name: str, arguments: Any, id: str | None) -> ToolCall:
    if isinstance(arguments, str):
        return ToolCall.from_json(name, arguments, id=id or "")
    return ToolCall(name=name, arguments=dict(arguments or {}), id=id or "")


def arguments_text(made: ToolCall) -> str:
    return json_text(made.arguments)


def media(data: str | bytes, media_type: str, name: str | None = None) -> Image | File:
    if isinstance(data, str):
        data = base64.urlsafe_b64decode(data + "==")  # takes both alphabets
    return (Image if media_type.startswith("image/") else File)(data, media_type, name or "")


def linked(url: str | None, name: str | None = None) -> Piece:
    """The media in a `data:` URL; any other is only named, and never fetched."""
    head, is_inline, data = (url or "").partition(";base64,")
    if is_inline and head.startswith("data:"):
        return media(data, head.removeprefix("data:") or "application/octet-stream", name)
    return f"[attachment: {(url or name or 'file')[:500]}]"


def file_name(part: Image | File) -> str:
    return part.name or f"document{mimetypes.guess_extension(part.media_type) or ''}"


def is_image(part: Image | File) -> bool:
    return part.media_type.startswith("image/")


def with_placeholders(text: str, parts: Iterable[Image | File]) -> str:
    """For a place where only text fits."""
    named = (part.placeholder for part in parts if part.placeholder not in text)
    return "\n".join(filter(None, (text, *named)))


def retexted(content: Any, text: str, new: Json, is_text: Callable[[Any], bool]) -> Any:
    """`content` with `text` in its first text block, and no other text block."""
    if not isinstance(content, list | tuple):
        return text
    first = next((index for index, block in enumerate(content) if is_text(block)), None)
    rest = [block for block in content if not is_text(block)]
    if text and first is None:
        rest.append({**new, "text": text})
    elif text and first is not None:
        rest.insert(first, replaced(content[first], text=text))
    return rest


def has_text(block: Any) -> bool:
    return get(block, "type") in ("text", "input_text", "output_text")
