"""What a search takes and gives."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Protocol, runtime_checkable

from pydantic import BaseModel, ConfigDict, Field

from agent_adapter.authoring import require_count
from agent_adapter.cache import digest
from agent_adapter.errors import ConfigError, ToolUsageError

MAX_K = 100
FilterValue = str | int | float | bool
Filters = Mapping[str, FilterValue]
_SETTINGS = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)


class Source(BaseModel):
    """Where a passage is from, for a citation."""

    model_config = _SETTINGS
    uri: str = ""
    """Its address."""
    title: str = ""
    """Its title."""


class Document(BaseModel):
    """A passage."""

    model_config = _SETTINGS
    id: str
    """Tells it from other passages."""
    text: str
    """Its content."""
    score: float | None = None
    """How well it matches a search. Higher is better."""
    source: Source = Source()
    """Where it is from."""
    metadata: dict[str, Any] = Field(default_factory=dict)
    """JSON data that filters can match."""


@runtime_checkable
class RetrieverPort(Protocol):
    """Finds passages."""

    async def retrieve(
        self, query: str, k: int = 5, filters: Filters | None = None
    ) -> list[Document]:
        """Up to `k`, the best first, whose metadata has every value of `filters`.

        Args:
            query: What to look for.
            k: The most to return.
            filters: Metadata that each document must have.
        """


def as_document(item: Document | str | Mapping[str, Any]) -> Document:
    if isinstance(item, str):
        return Document(id=digest(item)[:16], text=item)
    return Document.model_validate(item)


def checked_k(k: int) -> int:
    if require_count("k", k) > MAX_K:
        raise ConfigError(f"k may be at most {MAX_K}, got {k}")
    return k


def checked_filters(filters: Filters | None) -> dict[str, FilterValue]:
    given = {} if filters is None else filters
    if not isinstance(given, Mapping):
        raise ToolUsageError(f"filters must be a mapping, got {type(given).__name__}")
    for key, value in given.items():
        # A tenant id that failed to load must not become a search of everything.
        if not isinstance(key, str) or not isinstance(value, FilterValue) or value == "":
            raise ToolUsageError(
                f"filter {key!r} needs a text that is not empty, a number or a bool"
            )
    return dict(given)


def matches(document: Document, filters: Filters) -> bool:
    held = document.metadata.get
    return all(
        held(key) == value and isinstance(held(key), bool) == isinstance(value, bool)
        for key, value in filters.items()
    )
