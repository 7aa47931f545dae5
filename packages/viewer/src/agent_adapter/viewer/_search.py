"""Finding runs by the words in them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from agent_adapter.runs import RunFolder

_MAX_REMEMBERED = 20_000


class RunSearch:
    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder
        # The page asks again each second, and a run is read again only when it has grown.
        self._found_in = lru_cache(_MAX_REMEMBERED)(self._read)

    def keys_with(self, words: Sequence[str]) -> dict[str, list[str]]:
        """For each of these words in lower case, the keys of the runs that have it."""
        wanted = frozenset(words)
        found = {r.key: self._found_in(r.key, r.events, wanted) for r in self._folder.refresh()}
        return {word: [key for key, has in found.items() if word in has] for word in wanted}

    def _read(self, key: str, events: int, words: frozenset[str]) -> frozenset[str]:
        values: list[Any] = [event["data"] for event in self._folder.events(key)]
        texts = set()
        for value in values:
            if isinstance(value, dict | list):
                values += value.values() if isinstance(value, dict) else value
            elif type(value) in (str, int, float):
                texts.add(str(value))
        text = "\n".join(texts).lower()
        return frozenset(word for word in words if word in text)
