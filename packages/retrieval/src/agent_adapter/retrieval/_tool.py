"""A retriever as a tool."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, Literal

from agent_adapter import ToolContext, ToolSpec, build_spec
from agent_adapter.authoring import checks_types, require_count, require_type
from agent_adapter.errors import CallerIncomplete, ConfigError
from agent_adapter.runtime import call_off_loop

from ._documents import Document, Filters, RetrieverPort, checked_filters, checked_k, matches

RETRIEVAL_KIND = "retrieval"
ToolFilters = Filters | Callable[[ToolContext], Filters]
_DESCRIPTION = (
    "Search the documents. Answer from the passages that it gives, and cite each by its id."
)


@checks_types
def retriever_tool(
    retriever: RetrieverPort,
    *,
    name: str = "search_docs",
    description: str = _DESCRIPTION,
    k: int = 5,
    filters: ToolFilters | None = None,
    include_metadata: bool = False,
    max_chars: int | None = None,
    cache_ttl: float | None = None,
    cache_scope: Literal["run", "thread", "global"] = "run",
    timeout: float | None = None,
    tags: Iterable[str] = (),
) -> ToolSpec:
    """A tool whose only argument is the query, so that a model cannot choose what it may see.

    Args:
        retriever: What to search.
        name: The tool's name.
        description: What the model is told of it.
        k: The most passages to give.
        filters: Metadata that each must have, or a function of the context that gives it.
        include_metadata: Show the model each passage's metadata.
        max_chars: Where each passage is cut.
        cache_ttl: How long the executor's cache keeps a result. Its key is the query, so this needs
            fixed `filters`, or else a scope of one run or thread.
        cache_scope: Who shares that.
        timeout: As for any tool.
        tags: As for any tool; add `untrusted` if outsiders can write the documents.

    Raises:
        ConfigError: The cache is global although the filters depend on the caller.
    """
    require_type("retriever", retriever, RetrieverPort)
    checked_k(k)
    limit = None if max_chars is None else require_count("max_chars", max_chars)
    if callable(filters) and cache_ttl is not None and cache_scope == "global":
        raise ConfigError("a global cache would give one caller's passages to another: use 'run'")
    fixed = {} if callable(filters) else checked_filters(filters)

    def shown(document: Document) -> dict[str, Any]:
        facts = {"id": document.id, "text": document.text[:limit], **dict(document.source)}
        facts |= {"metadata": document.metadata} if include_metadata else {}
        facts |= {"truncated": limit is not None and len(document.text) > limit}
        return {key: value for key, value in facts.items() if value or key == "text"}

    async def search(query: str, ctx: ToolContext) -> list[dict[str, Any]]:
        """Search.

        Args:
            query: What to look for.
        """
        wanted = checked_filters(await call_off_loop(filters, ctx)) if callable(filters) else fixed
        if callable(filters) and not wanted:
            raise CallerIncomplete(f"the filters of tool {name!r} name no scope for this caller")
        found = await retriever.retrieve(query, k=k, filters=wanted)
        return [shown(document) for document in found if matches(document, wanted)][:k]

    return build_spec(
        search,
        name=name,
        description=description,
        kind=RETRIEVAL_KIND,
        effects="read",
        idempotent=True,
        parallel_safe=True,
        timeout=timeout,
        cache_ttl=cache_ttl,
        cache_scope=cache_scope,
        tags={"recalled", *([tags] if isinstance(tags, str) else tags)},
    )
