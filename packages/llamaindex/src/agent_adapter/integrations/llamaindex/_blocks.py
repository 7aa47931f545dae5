"""Text and media as LlamaIndex's content blocks."""

from __future__ import annotations

from collections.abc import Sequence

from llama_index.core.base.llms.types import ContentBlock, DocumentBlock, ImageBlock, TextBlock

from agent_adapter import File, Image


def blocks_of(text: str, parts: Sequence[Image | File]) -> list[ContentBlock]:
    return [TextBlock(text=text), *map(_block, parts)]


def _block(part: Image | File) -> ContentBlock:
    # Already encoded, or LlamaIndex has to guess whether the bytes are base64.
    data = part.base64.encode()
    if isinstance(part, Image):
        return ImageBlock(image=data, image_mimetype=part.media_type)
    return DocumentBlock(data=data, document_mimetype=part.media_type, title=part.name or None)
