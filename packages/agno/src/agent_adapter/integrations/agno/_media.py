"""Our images and files as Agno's."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from agno import media

from agent_adapter import File, Image


def media_fields(parts: Sequence[Image | File]) -> dict[str, Any]:
    """`images` and `files` for a result or a message, without the types that Agno refuses."""
    images = [
        media.Image(content=p.data, mime_type=p.media_type, format=p.media_type.partition("/")[2])
        for p in parts
        if isinstance(p, Image)
    ]
    files = [
        media.File(content=p.data, mime_type=p.media_type, filename=p.name or None)
        for p in parts
        if isinstance(p, File) and p.media_type in media.File.valid_mime_types()
    ]
    return {"images": images or None, "files": files or None}
