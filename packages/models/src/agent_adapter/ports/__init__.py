"""Protocols and records that several distributions share."""

from ._embedding import EmbeddingPort, EmbeddingResult
from ._memory import MemoryHit, MemoryPort, MemoryRecord, MemoryScope

__all__ = [
    "EmbeddingPort",
    "EmbeddingResult",
    "MemoryHit",
    "MemoryPort",
    "MemoryRecord",
    "MemoryScope",
]
