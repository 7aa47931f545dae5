"""The citations and the server tools' calls in a reply's blocks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from agent_adapter.models import Citation, ServerToolCall
from agent_adapter.models.base import claude_citation

from ._definitions import Json


def citations(blocks: Sequence[Json]) -> Iterator[Citation]:
    """Each source, with the block of text that cites it."""
    start = 0
    for block in (block for block in blocks if block["type"] == "text"):
        end = start + len(block["text"])
        yield from (claude_citation(cited, start, end) for cited in block.get("citations") or ())
        start = end


def server_tool_calls(blocks: Sequence[Json]) -> Iterator[ServerToolCall]:
    """Each call with its result. A turn that paused has a call's result in the next reply."""
    results = {block["tool_use_id"]: block for block in blocks if "tool_use_id" in block}
    for block in blocks:
        if block["type"] in ("server_tool_use", "mcp_tool_use"):
            result = results.pop(block["id"], {}).get("content")
            yield ServerToolCall(
                name=block["name"], arguments=block["input"], result=result, id=block["id"]
            )
    for call_id, block in results.items():
        name = block["type"].removesuffix("_tool_result")
        yield ServerToolCall(name=name, result=block.get("content"), id=call_id)
