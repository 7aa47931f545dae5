"""Searching documents and tools, and paging through results that are too large."""

from ._documents import MAX_K, Document, Filters, FilterValue, RetrieverPort, Source
from ._embedding import EmbeddingRetriever
from ._frameworks import LangChainRetriever, LlamaIndexRetriever
from ._guarded import CallableRetriever, GuardedRetriever, RetrievalFailed, RetrieveFn
from ._keywords import keywords
from ._large_results import LargeResultHook
from ._tool import RETRIEVAL_KIND, ToolFilters, retriever_tool
from ._tool_index import ToolIndex
from ._vectors import unit_vectors

__all__ = [
    "MAX_K",
    "RETRIEVAL_KIND",
    "CallableRetriever",
    "Document",
    "EmbeddingRetriever",
    "FilterValue",
    "Filters",
    "GuardedRetriever",
    "LangChainRetriever",
    "LargeResultHook",
    "LlamaIndexRetriever",
    "RetrievalFailed",
    "RetrieveFn",
    "RetrieverPort",
    "Source",
    "ToolFilters",
    "ToolIndex",
    "keywords",
    "retriever_tool",
    "unit_vectors",
]
