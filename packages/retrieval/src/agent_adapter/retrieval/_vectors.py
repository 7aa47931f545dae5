"""Vectors as a matrix, and the best rows of a score."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from agent_adapter.errors import ModelError
from agent_adapter.ports import EmbeddingPort

Floats = NDArray[np.float32]
# Vectors arrive as Python floats, which take eight times the room.
_TEXTS_AT_ONCE = 1024


async def unit_vectors(embedder: EmbeddingPort, texts: Sequence[str]) -> Floats:
    """A row of length 1 for each of one or more texts, so that a dot product is a cosine.

    Args:
        embedder: Gives the vectors.
        texts: One or more texts.

    Raises:
        ModelError: The embedder did not give one vector for each, all of one length.
    """
    parts: list[Floats] = []
    for start in range(0, len(texts), _TEXTS_AT_ONCE):
        some = list(texts[start : start + _TEXTS_AT_ONCE])
        vectors = (await embedder.embed(some)).vectors
        if len(vectors) != len(some) or len(set(map(len, vectors))) != 1:
            raise ModelError("the embedder must give one vector for each text, all of one length")
        rows = np.nan_to_num(np.array(vectors, dtype=np.float32))
        lengths = np.linalg.norm(rows, axis=1, keepdims=True)
        parts.append((rows / np.where(lengths > 0, lengths, 1)).astype(np.float32))
    require_one_length(*parts)
    return np.concatenate(parts, dtype=np.float32)


def require_one_length(*vectors: Floats) -> None:
    if len(lengths := {each.shape[-1] for each in vectors}) > 1:
        raise ModelError(f"the embedder's vectors have changed their length: {sorted(lengths)}")


def best_first(scores: Floats, k: int) -> list[int]:
    """The places of the `k` highest scores; of equal ones, the earliest."""
    floor = np.partition(scores, -k)[-k] if len(scores) > k else -np.inf
    chosen = np.flatnonzero(scores >= floor)
    places: list[int] = chosen[np.argsort(-scores[chosen], kind="stable")[:k]].tolist()
    return places
