"""Scoring texts against a query."""

from __future__ import annotations

import math
import threading
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import Protocol, runtime_checkable

from agent_adapter.errors import ModelOutputInvalid
from agent_adapter.ports import EmbeddingPort
from agent_adapter.runtime import call_off_loop, current_context

from . import _checks
from ._rerank import RerankerPort, numbers
from ._text import hashed

ScoreFn = Callable[[str, list[str]], Sequence[float] | Awaitable[Sequence[float]]]
_MAX_VECTORS = 2048


@runtime_checkable
class Scorer(Protocol):
    """Says how close texts are to a query."""

    async def score(self, query: str, texts: Sequence[str], /) -> Sequence[float]:
        """A number from 0 to 1 for each text, in order.

        Args:
            query: What the texts are scored against.
            texts: The texts, in order.
        """


def checked_scores(scores: Iterable[float], texts: Sequence[str]) -> list[float]:
    values = numbers(scores, len(texts))
    if not all(0 <= value <= 1 for value in values):
        raise ModelOutputInvalid("scores must be from 0 to 1: put raw logits through a sigmoid")
    return values


class MyScorer:
    """A scorer from `fn(query, texts)`, which is async or else runs in a thread.

    Args:
        fn: Gives a number from 0 to 1 for each text.
    """

    def __init__(self, fn: ScoreFn) -> None:
        self._fn = _checks.function("fn", fn)

    async def score(self, query: str, texts: Sequence[str], /) -> list[float]:
        """The function's scores, checked.

        Args:
            query: What the texts are scored against.
            texts: The texts, in order.
        """
        return checked_scores(await call_off_loop(self._fn, query, list(texts)), texts)


class RerankerScorer:
    """A scorer from a reranker whose scores are from 0 to 1.

    Args:
        reranker: Gives the scores.
    """

    def __init__(self, reranker: RerankerPort) -> None:
        self._reranker = _checks.having("reranker", reranker, "rerank", "a CallableReranker")

    async def score(self, query: str, texts: Sequence[str], /) -> list[float]:
        """The reranker's scores, checked.

        Args:
            query: What the texts are scored against.
            texts: The texts, in order.
        """
        return checked_scores((await self._reranker.rerank(query, texts)).scores, texts)


class EmbeddingScorer:
    """A scorer by the cosine of embeddings, from 0 up. It remembers the last 2,048 vectors.

    Args:
        embedder: Gives the vectors.
    """

    def __init__(self, embedder: EmbeddingPort) -> None:
        self._embedder = _checks.having("embedder", embedder, "embed", "an embedding port")
        self._vectors: OrderedDict[str, Sequence[float]] = OrderedDict()
        self._lock = threading.Lock()

    async def score(self, query: str, texts: Sequence[str], /) -> list[float]:
        """Each text's similarity to `query`; a blank text scores 0.

        Args:
            query: What the texts are scored against.
            texts: The texts, in order.
        """
        vectors = await self._embed(text for text in (query, *texts) if text.strip())
        return [_cosine(vectors.get(query, ()), vectors.get(text, ())) for text in texts]

    async def _embed(self, texts: Iterable[str]) -> dict[str, Sequence[float]]:
        ctx = current_context()
        keys = {text: hashed(ctx.owner if ctx else "", text) for text in texts}
        with self._lock:
            known = {text: self._vectors[key] for text, key in keys.items() if key in self._vectors}
        if missing := [text for text in keys if text not in known]:
            vectors = (await self._embedder.embed(missing)).vectors
            if len(vectors) != len(missing):
                raise ModelOutputInvalid(f"got {len(vectors)} vectors for {len(missing)} texts")
            known.update(zip(missing, vectors, strict=True))
        with self._lock:
            for text, key in keys.items():
                self._vectors[key] = known[text]
                self._vectors.move_to_end(key)
            while len(self._vectors) > _MAX_VECTORS:
                self._vectors.popitem(last=False)
        return known


def _cosine(left: Sequence[float], right: Sequence[float]) -> float:
    if not (lengths := math.hypot(*left) * math.hypot(*right)):
        return 0.0
    if len(left) != len(right):
        raise ModelOutputInvalid("the embedder's vectors differ in length")
    return min(1.0, max(0.0, sum(a * b for a, b in zip(left, right, strict=True)) / lengths))
