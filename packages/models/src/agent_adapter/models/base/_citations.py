"""Claude's citations, which reach us through its own SDK and through LiteLLM."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from agent_adapter.models import Citation


def claude_citation(cited: Mapping[str, Any], start: int, end: int) -> Citation:
    """One of Claude's citations, which supports the reply's text from `start` to `end`.

    Args:
        cited: The citation as Claude gives it.
        start: Where the supported text starts.
        end: Where it ends.
    """
    source = cited.get("url") or cited.get("source") or cited.get("file_id")
    return Citation(
        source=source or f"document:{cited.get('document_index') or 0}",
        title=cited.get("title") or cited.get("document_title") or "",
        quote=cited.get("cited_text") or "",
        start=start,
        end=end,
    )
