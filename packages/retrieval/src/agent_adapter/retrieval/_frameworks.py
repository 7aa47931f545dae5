"""LangChain's and LlamaIndex's retrievers as ours. Neither library is imported until it is used."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from agent_adapter.authoring import checks_types
from agent_adapter.cache import digest
from agent_adapter.errors import ConfigError
from agent_adapter.runtime import call_off_loop

from ._documents import Document, FilterValue, Source
from ._guarded import GuardedRetriever

SearchKwargs = Callable[[int, dict[str, FilterValue]], Mapping[str, Any]]
NativeFilters = Callable[[dict[str, FilterValue]], Any]


def _document(id: object, text: str, metadata: Mapping[str, Any], score: Any) -> Document:
    def first(*keys: str) -> str:
        return next((str(metadata[key]) for key in keys if metadata.get(key)), "")

    return Document(
        id=str(id or metadata.get("id") or digest(text)[:16]),
        text=text,
        score=score,
        source=Source(
            uri=first("source", "url", "uri", "file_path"), title=first("title", "file_name")
        ),
        metadata=dict(metadata),
    )


@checks_types
class LangChainRetriever(GuardedRetriever):
    """A LangChain retriever.

    Args:
        retriever: Such as `store.as_retriever()`.
        search_kwargs: Gets `(k, filters)`, and gives the keywords for a search, since each vector
            store has its own form of filter. Without it, filters only drop results, and fewer than
            `k` may be left.
        name: Its name in events and errors.
        timeout_s: The seconds for each search.
        capture_content: Whether events hold the queries too.

    Raises:
        ConfigError: `retriever` is not one.
    """

    def __init__(
        self,
        retriever: Any,
        *,
        search_kwargs: SearchKwargs | None = None,
        name: str = "",
        timeout_s: float | None = None,
        capture_content: bool = False,
    ) -> None:
        super().__init__(name=name, timeout_s=timeout_s, capture_content=capture_content)
        invoke = getattr(retriever, "ainvoke", None) or getattr(retriever, "invoke", None)
        if invoke is None:
            raise ConfigError("LangChainRetriever takes a retriever, such as store.as_retriever()")
        self._invoke, self._search_kwargs = invoke, search_kwargs
        self._takes_k = hasattr(retriever, "vectorstore") and hasattr(retriever, "search_kwargs")

    async def find(self, query: str, k: int, filters: dict[str, FilterValue]) -> list[Document]:
        options: Mapping[str, Any] = {"k": k} if self._takes_k else {}
        if self._search_kwargs is not None:
            options = self._search_kwargs(k, filters)
        found = await call_off_loop(partial(self._invoke, query, **options))
        return [_document(d.id, d.page_content, d.metadata, None) for d in found]


@checks_types
class LlamaIndexRetriever(GuardedRetriever):
    """A LlamaIndex index or retriever.

    Args:
        index_or_retriever: An index, which gets `k` and the filters; or a retriever, which has its
            own.
        native_filters: Turns the filters into LlamaIndex's, in place of an exact match on each key.
        name: Its name in events and errors.
        timeout_s: The seconds for each search.
        capture_content: Whether events hold the queries too.

    Raises:
        ConfigError: It is neither an index nor a retriever.
    """

    def __init__(
        self,
        index_or_retriever: Any,
        *,
        native_filters: NativeFilters | None = None,
        name: str = "",
        timeout_s: float | None = None,
        capture_content: bool = False,
    ) -> None:
        super().__init__(name=name, timeout_s=timeout_s, capture_content=capture_content)
        if not any(hasattr(index_or_retriever, method) for method in ("as_retriever", "retrieve")):
            raise ConfigError("LlamaIndexRetriever takes a LlamaIndex index or retriever")
        self._source, self._native_filters = index_or_retriever, native_filters or _exact_matches

    async def find(self, query: str, k: int, filters: dict[str, FilterValue]) -> list[Document]:
        def search() -> Any:
            retriever = self._source
            if hasattr(retriever, "as_retriever"):
                native = self._native_filters(filters) if filters else None
                retriever = retriever.as_retriever(similarity_top_k=k, filters=native)
            # Not `aretrieve`: many of its stores have no async client, or block the loop in it.
            return retriever.retrieve(query)

        found = await call_off_loop(search)
        return [_document(n.node_id, n.get_content(), n.metadata, n.score) for n in found]


def _exact_matches(filters: dict[str, FilterValue]) -> Any:
    from llama_index.core.vector_stores import MetadataFilter, MetadataFilters

    # It takes no bool; those are filtered afterwards.
    given = ((key, value) for key, value in filters.items() if not isinstance(value, bool))
    return MetadataFilters(filters=[MetadataFilter(key=key, value=value) for key, value in given])
