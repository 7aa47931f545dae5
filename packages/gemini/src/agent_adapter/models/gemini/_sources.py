"""The citations and the server tools' calls of a candidate."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from agent_adapter.models import Citation, ServerToolCall

from ._history import Json


def citations(candidate: Json, text: str) -> Iterator[Citation]:
    """The sources that ground `text`, and those that it recites."""
    grounding = candidate.get("grounding_metadata", {})
    chunks = grounding.get("grounding_chunks", ())
    for support in grounding.get("grounding_supports", ()):
        span = _span(support.get("segment", {}), text)
        for index in (n for n in support.get("grounding_chunk_indices", ()) if n < len(chunks)):
            if found := _citation(next(iter(chunks[index].values()), {}), span):
                yield found
    for recited in candidate.get("citation_metadata", {}).get("citations", ()):
        if found := _citation(recited, _span(recited, text)):
            yield found


def server_tool_calls(candidate: Json, parts: Sequence[Json]) -> Iterator[ServerToolCall]:
    """The code that the provider ran, and what it searched for and fetched."""
    outputs = (part["code_execution_result"] for part in parts if "code_execution_result" in part)
    answers = {
        p["tool_response"].get("id"): p["tool_response"] for p in parts if "tool_response" in p
    }
    for part in parts:
        if code := part.get("executable_code"):
            yield ServerToolCall(name="code_execution", arguments=code, result=next(outputs, None))
        elif call := part.get("tool_call"):
            yield ServerToolCall(
                name=call.get("tool_type", "").lower(),
                arguments=call.get("args", {}),
                result=answers.get(call.get("id"), {}).get("response"),
                id=call.get("id", ""),
            )
    if answers:  # the metadata repeats these calls
        return
    grounding = candidate.get("grounding_metadata", {})
    if queries := grounding.get("web_search_queries"):
        # All of it, since Google requires that its `search_entry_point` is shown.
        yield ServerToolCall(name="google_search", arguments={"queries": queries}, result=grounding)
    for page in candidate.get("url_context_metadata", {}).get("url_metadata", ()):
        address, status = page.get("retrieved_url"), page.get("url_retrieval_status")
        yield ServerToolCall(name="url_context", arguments={"url": address}, result=status)


def _citation(source: Json, span: tuple[int, int]) -> Citation | None:
    if not (address := source.get("uri") or source.get("source_uri") or source.get("title")):
        return None
    title, quote = source.get("title", ""), source.get("text", "")
    return Citation(source=address, title=title, quote=quote, start=span[0], end=span[1])


def _span(segment: Json, text: str) -> tuple[int, int]:
    """A segment's place in characters. The provider counts bytes, from the start of one part."""
    data = text.encode()
    start, end = (
        len(data[: segment.get(name, 0)].decode(errors="ignore"))
        for name in ("start_index", "end_index")
    )
    quoted = segment.get("text")
    if quoted and text[start:end] != quoted and (found := text.find(quoted, start)) >= 0:
        return found, found + len(quoted)
    return start, end
