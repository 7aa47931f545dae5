"""Text and media as LangChain's content blocks."""

from __future__ import annotations

import base64
from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.messages import ToolMessage

from agent_adapter import File, Image, ToolResult

Content = str | list[str | dict[Any, Any]]


def tool_message(result: ToolResult, *, call_id: str = "", media: bool = False) -> ToolMessage:
    """The message that answers a call.

    Args:
        result: The call's outcome.
        call_id: The model's id, where the call rejoined an earlier one and took that one's.
        media: Send images and files too. OpenAI's Chat Completions refuses them in a result.
    """
    return ToolMessage(
        content_of(result.text, result.parts if media else ()),
        tool_call_id=call_id or result.call_id,
        name=result.name,
        status="success" if result.ok else "error",
    )


def content_of(text: str, parts: Sequence[Image | File]) -> Content:
    if not parts:
        return text
    said = [{"type": "text", "text": text}] if text else []
    return [*said, *map(_block, parts)]


def _block(part: Image | File) -> dict[str, Any]:
    block = {"type": part.type, "base64": part.base64, "mime_type": part.media_type}
    return block if isinstance(part, Image) else {**block, "filename": part.name or "file"}


def media_in(block: Mapping[str, Any]) -> Image | File | None:
    """The image or file whose bytes are in a standard content block."""
    if not (block.get("base64") and block.get("mime_type")):
        return None
    name = block.get("filename") or block.get("extras", {}).get("filename") or ""
    kind = Image if block.get("type") == "image" else File
    return kind(base64.b64decode(block["base64"]), block["mime_type"], name)
