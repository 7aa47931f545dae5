"""Anthropic's server tools and deferred tools."""

from __future__ import annotations

from collections.abc import Iterator

from .._script import WebSearch
from ._wire import Json, Refused, token


def search_blocks(search: WebSearch) -> list[Json]:
    """A web search's call and its result."""
    call_id = f"srvtoolu_{token()}"
    page = {"url": search.url, "title": search.title, "encrypted_content": f"sealed-{token()}"}
    asked = {"id": call_id, "name": "web_search", "input": {"query": search.query}}
    found = {"tool_use_id": call_id, "content": [{"type": "web_search_result", **page}]}
    return [{"type": "server_tool_use", **asked}, {"type": "web_search_tool_result", **found}]


def search_citation(search: WebSearch) -> Json:
    """How a block of text cites the page that was found."""
    page = {"url": search.url, "title": search.title, "encrypted_index": f"sealed-{token()}"}
    return {"type": "web_search_result_location", "cited_text": search.title, **page}


def shown_tools(body: Json) -> list[Json]:
    """The tools that the model sees: a deferred one only once a result has referred to it."""
    referred = {
        block["tool_name"]
        for result in _loading_results(body)
        for block in result
        if "tool_name" in block
    }
    tools = body.get("tools") or []
    return [tool for tool in tools if not tool.get("defer_loading") or tool["name"] in referred]


def check_tools(body: Json) -> None:
    """Refuse deferred tools, references and server tools' results that are out of place."""
    tools = body.get("tools") or []
    deferred = [tool for tool in tools if tool.get("defer_loading")]
    if deferred and len(deferred) == len(tools):
        raise Refused("At least one tool must have defer_loading=false.")
    if any("cache_control" in tool for tool in deferred):
        raise Refused("Tools with defer_loading cannot use prompt caching.")
    for result in _loading_results(body):
        if any(block["type"] != "tool_reference" for block in result):
            raise Refused("Tool definitions cannot be mixed with other content.")
        if unknown := {block["tool_name"] for block in result} - {t.get("name") for t in tools}:
            raise Refused(f"Tool reference {min(unknown)!r} not found in available tools.")
    asked = {block["id"] for block in _blocks(body) if block["type"] == "server_tool_use"}
    for block in _blocks(body):
        if block["type"] == "web_search_tool_result" and block["tool_use_id"] not in asked:
            raise Refused("A `web_search_tool_result` must follow its `server_tool_use` block.")


def _blocks(body: Json) -> Iterator[Json]:
    for turn in body["messages"]:
        yield from () if isinstance(turn["content"], str) else turn["content"]


def _loading_results(body: Json) -> Iterator[list[Json]]:
    for block in _blocks(body):
        content = block.get("content") if block["type"] == "tool_result" else None
        if isinstance(content, list) and any(part["type"] == "tool_reference" for part in content):
            yield content
