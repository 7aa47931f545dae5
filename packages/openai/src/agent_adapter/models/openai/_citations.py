"""The annotations of both APIs as citations."""

from __future__ import annotations

from agent_adapter.models import Citation

from ._definitions import Json


def citation(annotation: Json, offset: int = 0) -> Citation | None:
    """The citation in `annotation`, whose text begins at `offset` of the reply's text."""
    fields = annotation.get(annotation.get("type") or "") or annotation  # Chat nests them
    if not (source := fields.get("url") or fields.get("file_id") or fields.get("document_id")):
        return None
    place = fields.get("index") or 0
    return Citation(
        source=source,
        title=fields.get("title") or fields.get("filename") or "",
        quote=fields.get("content") or "",
        start=max(0, offset + (fields.get("start_index") or place)),
        end=max(0, offset + (fields.get("end_index") or place)),
    )
