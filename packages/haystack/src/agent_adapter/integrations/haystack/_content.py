"""Text and media as Haystack's content parts."""

from __future__ import annotations

from collections.abc import Sequence

from haystack.dataclasses import FileContent, ImageContent, TextContent

from agent_adapter import File, Image

Part = TextContent | ImageContent | FileContent


def parts_of(text: str, media: Sequence[Image | File]) -> list[Part]:
    said = [TextContent(text)] if text or not media else []
    return [*said, *map(_part, media)]


def _part(media: Image | File) -> Part:
    if isinstance(media, Image):
        return ImageContent(media.base64, media.media_type, validation=False)
    return FileContent(media.base64, media.media_type, media.name or "file", validation=False)
