"""Cosine search over documents in memory."""

from __future__ import annotations

import threading
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from agent_adapter.authoring import checks_types, require_type
from agent_adapter.errors import ConfigError, ToolUsageError
from agent_adapter.ports import EmbeddingPort
from agent_adapter.runtime import call_off_loop

from ._documents import Document, FilterValue, as_document, matches
from ._guarded import GuardedRetriever
from ._vectors import Floats, best_first, require_one_length, unit_vectors


@dataclass(slots=True)
class _Shelf:
    """The documents of one scope. It is replaced, never changed, so a search needs no lock."""

    documents: dict[str, Document] = field(default_factory=dict)
    vectors: dict[str, Floats] = field(default_factory=dict)
    """Text -> its vector, for the texts that have been embedded."""
    table: tuple[list[Document], Floats] | None = None


@checks_types
class EmbeddingRetriever(GuardedRetriever):
    """Finds the documents closest in meaning. Each is embedded at the first search of its scope.

    Args:
        embedder: Gives the vectors.
        documents: The documents or texts to start with.
        scope_key: A key that each document's metadata and each search's filters must have.
        name: Its name in events and errors.
        timeout_s: The seconds for each search.
        capture_content: Whether events hold the queries too.
    """

    def __init__(
        self,
        embedder: EmbeddingPort,
        documents: Iterable[Document | str] = (),
        *,
        scope_key: str | None = None,
        name: str = "",
        timeout_s: float | None = None,
        capture_content: bool = False,
    ) -> None:
        super().__init__(name=name, timeout_s=timeout_s, capture_content=capture_content)
        self._embedder = require_type("embedder", embedder, EmbeddingPort)
        self._scope_key, self._lock = scope_key, threading.Lock()
        self._shelves: dict[object, _Shelf] = {}
        self.add(documents)

    def add(self, documents: Iterable[Document | str]) -> None:
        """Add documents; one takes the place of another with its id in its scope.

        Args:
            documents: Documents, or plain texts.

        Raises:
            ConfigError: One lacks the scope key.
        """
        by_scope: dict[object, dict[str, Document]] = {}
        given = [documents] if isinstance(documents, str | Document) else documents
        for document in map(as_document, given):
            scope = None if self._scope_key is None else document.metadata.get(self._scope_key)
            if self._scope_key is not None and (not isinstance(scope, FilterValue) or scope == ""):
                raise ConfigError(f"document {document.id!r} needs {self._scope_key!r} in metadata")
            by_scope.setdefault(scope, {})[document.id] = document
        with self._lock:
            for scope, added in by_scope.items():
                old = self._shelves.get(scope, _Shelf())
                self._shelves[scope] = _Shelf(old.documents | added, old.vectors)

    def remove(self, id: str, *, scope: FilterValue | None = None) -> bool:
        """Take a document out of its scope; false if it was not there.

        Args:
            id: The document's id.
            scope: Its value of the scope key.
        """
        with self._lock:
            old = self._shelves.get(scope, _Shelf())
            if is_there := id in old.documents:
                kept = {key: document for key, document in old.documents.items() if key != id}
                self._shelves[scope] = _Shelf(kept, old.vectors)
        return is_there

    async def find(self, query: str, k: int, filters: dict[str, FilterValue]) -> list[Document]:
        """Return the closest documents in the scope that the filters name.

        Args:
            query: What to look for.
            k: The most to return.
            filters: Metadata that each document must have.

        Raises:
            ToolUsageError: The filters lack the scope key.
        """
        if self._scope_key is not None and self._scope_key not in filters:
            raise ToolUsageError(f"a search of {self.name} needs the filter {self._scope_key!r}")
        shelf = self._shelves.get(None if self._scope_key is None else filters.pop(self._scope_key))
        if shelf is None or not shelf.documents:
            return []
        documents, matrix = shelf.table or await self._tabulate(shelf)
        (asked,) = await unit_vectors(self._embedder, [query])
        require_one_length(matrix, asked)

        def rank() -> list[Document]:
            scores = matrix @ asked
            if filters:
                scores[[not matches(document, filters) for document in documents]] = -np.inf
            best = (place for place in best_first(scores, k) if scores[place] > -np.inf)
            return [
                documents[p].model_copy(update={"score": float(scores[p])}, deep=True) for p in best
            ]

        return await call_off_loop(rank)

    async def _tabulate(self, shelf: _Shelf) -> tuple[list[Document], Floats]:
        documents, known = list(shelf.documents.values()), dict(shelf.vectors)
        texts = [document.text for document in documents]
        if missing := [text for text in dict.fromkeys(texts) if text not in known]:
            known |= zip(missing, await unit_vectors(self._embedder, missing), strict=True)
        require_one_length(*known.values())
        matrix = np.stack([known[text] for text in texts])
        shelf.vectors, shelf.table = dict(zip(texts, matrix, strict=True)), (documents, matrix)
        return shelf.table
