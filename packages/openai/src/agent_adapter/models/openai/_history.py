"""How both APIs write a call's arguments and a message's media."""

from __future__ import annotations

import json
from typing import Any

from agent_adapter import File, Image, ToolCall
from agent_adapter.models.base import json_arguments

IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")


def arguments_text(call: ToolCall) -> str:
    """Valid JSON, also for a call that was cut off: some servers parse the history."""
    return json.dumps(json_arguments(call), ensure_ascii=False)


def as_text(arguments: Any) -> str:
    """A call's argument text; some compatible servers send an object in its place."""
    if arguments is None or isinstance(arguments, str):
        return arguments or ""
    return json.dumps(arguments)


def is_image(part: Image | File) -> bool:
    """Whether `part` goes as an image; a `File` may hold one."""
    return part.media_type.lower().startswith("image/")


def file_name(part: Image | File) -> str:
    """The name that the API requires beside a file's data."""
    return part.name or ("document.pdf" if "pdf" in part.media_type else "document")
