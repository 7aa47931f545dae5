"""Images and files as Strands' content blocks, and back."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any

from agent_adapter import File, Image
from agent_adapter.runtime import new_id

_OFFICE = "application/vnd.openxmlformats-officedocument"
_MEDIA_TYPES = {
    "image": {name: f"image/{name}" for name in ("png", "jpeg", "gif", "webp")},
    "document": {
        "pdf": "application/pdf",
        "csv": "text/csv",
        "doc": "application/msword",
        "docx": f"{_OFFICE}.wordprocessingml.document",
        "xls": "application/vnd.ms-excel",
        "xlsx": f"{_OFFICE}.spreadsheetml.sheet",
        "html": "text/html",
        "txt": "text/plain",
        "md": "text/markdown",
    },
}
_FORMATS = {
    media_type: (kind, format)
    for kind, formats in _MEDIA_TYPES.items()
    for format, media_type in formats.items()
}


def media_blocks(parts: Iterable[Image | File]) -> list[Any]:
    """A block for each part of a type that Strands has a format for."""
    blocks = []
    for part in (part for part in parts if part.media_type in _FORMATS):
        kind, format = _FORMATS[part.media_type]
        body = {"format": format, "source": {"bytes": part.data}}
        if kind == "document":
            # Bedrock wants a name of plain characters that no other document in the request has.
            body["name"] = f"{re.sub(r'[^A-Za-z0-9]+', '-', part.name) or 'file'}-{new_id()[-8:]}"
        blocks.append({kind: body})
    return blocks


def media_in(block: Mapping[str, Any]) -> Image | File | None:
    for kind, formats in _MEDIA_TYPES.items():
        if (body := block.get(kind)) and (data := body["source"].get("bytes")):
            media_type = formats.get(body["format"], "application/octet-stream")
            return (Image if kind == "image" else File)(data, media_type, body.get("name", ""))
    return None
