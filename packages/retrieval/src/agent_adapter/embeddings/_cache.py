"""Vectors in a cache."""

from __future__ import annotations

import logging
import math
from collections.abc import Sequence

from agent_adapter.authoring import log_failure, require_amount, require_type
from agent_adapter.cache import KEY_VERSION, CachePort, decode, digest, encode

_log = logging.getLogger("agent_adapter.embeddings")
_KIND = "embed"


def embed_key(namespace: str, text: str, *, provider: str, model: str) -> str:
    """The key of a text's vector, which holds only a digest of the text.

    Args:
        namespace: Keeps these keys apart from others in a shared cache.
        text: The text that was embedded.
        provider: The provider's name, such as "openai".
        model: The model's name.
    """
    return f"{namespace}:v{KEY_VERSION}:{_KIND}:{digest([provider, model, text])}"


class EmbeddingCache:
    """Vectors by text and model. A cache that fails, or a damaged entry, is a miss.

    Args:
        port: Where the vectors are kept.
        namespace: Keeps these keys apart from others in a shared cache.
        ttl: For how many seconds they are kept; None is no limit.
    """

    def __init__(self, port: CachePort, *, namespace: str = "aa", ttl: float | None = None) -> None:
        self._port, self._namespace = require_type("cache", port, CachePort), namespace
        self._ttl = None if ttl is None else require_amount("ttl", ttl)

    async def get(self, text: str, *, provider: str, model: str) -> tuple[float, ...] | None:
        """The vector of `text`, if it is there.

        Args:
            text: The text that was embedded.
            provider: The provider's name, such as "openai".
            model: The model's name.
        """
        try:
            data = await self._port.get(
                embed_key(self._namespace, text, provider=provider, model=model)
            )
        except Exception as error:
            log_failure(_log, "the embedding cache", error)
            return None
        entry = None if data is None else decode(data, _KIND)
        if entry is None or not isinstance(vector := entry.payload, list) or not vector:
            return None
        return tuple(vector) if all(type(x) is float and math.isfinite(x) for x in vector) else None

    async def set(self, text: str, vector: Sequence[float], *, provider: str, model: str) -> None:
        """Keep the vector of `text`.

        Args:
            text: The text that was embedded.
            vector: What the model gave for it.
            provider: The provider's name, such as "openai".
            model: The model's name.
        """
        key = embed_key(self._namespace, text, provider=provider, model=model)
        try:
            await self._port.set(key, encode(_KIND, list(map(float, vector))), self._ttl)
        except Exception as error:
            log_failure(_log, "the embedding cache", error)
