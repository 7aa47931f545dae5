"""The protocol of an embedding model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from pydantic import Field, NonNegativeInt

from agent_adapter import Usage
from agent_adapter.authoring import Record
from agent_adapter.authoring.models import NO_USAGE


class EmbeddingResult(Record):
    """One vector for each text, in the order of the texts."""

    vectors: tuple[tuple[float, ...], ...]
    """The vectors."""
    model: str = ""
    """The model that made them."""
    usage: Usage = Field(default_factory=lambda: NO_USAGE)
    """The tokens that it billed."""
    cache_hits: NonNegativeInt = 0
    """How many of the vectors came from a cache."""


@runtime_checkable
class EmbeddingPort(Protocol):
    """An embedding model."""

    async def embed(self, texts: Sequence[str], /) -> EmbeddingResult:
        """The vectors of `texts`; a failure is a `ModelError`.

        Args:
            texts: The texts, in order.
        """
