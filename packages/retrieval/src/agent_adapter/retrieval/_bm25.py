"""Keyword scores over documents that have several fields (BM25F)."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from ._vectors import Floats

_SATURATION, _LENGTH_EFFECT = 1.2, 0.75


class KeywordIndex:
    """`documents` has the terms of each field of each document; `weights` one for each field."""

    def __init__(self, documents: Sequence[Sequence[list[str]]], weights: Sequence[float]) -> None:
        self._size = size = len(documents)
        counts: dict[str, dict[int, float]] = defaultdict(lambda: defaultdict(float))
        for field, weight in enumerate(weights):
            mean = sum(len(document[field]) for document in documents) / max(size, 1) or 1
            for place, document in enumerate(documents):
                damping = 1 - _LENGTH_EFFECT + _LENGTH_EFFECT * len(document[field]) / mean
                for term, count in Counter(document[field]).items():
                    counts[term][place] += weight * count / damping
        self._postings = {}
        for term, found in counts.items():
            rarity = math.log(1 + (size - len(found) + 0.5) / (len(found) + 0.5))
            often = np.fromiter(found.values(), np.float32)
            self._postings[term] = (
                np.fromiter(found, np.intp),
                rarity * often / (often + _SATURATION),
            )

    def scores(self, terms: Iterable[str]) -> Floats:
        scores = np.zeros(self._size, np.float32)
        for term in dict.fromkeys(terms):
            if (posting := self._postings.get(term)) is not None:
                scores[posting[0]] += posting[1]
        return scores
