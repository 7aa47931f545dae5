"""Any function as an embedding model, with batching, a cache and a bill."""

from agent_adapter.ports import EmbeddingPort, EmbeddingResult

from ._cache import EmbeddingCache, embed_key
from ._callable import CallableEmbedder

__all__ = ["CallableEmbedder", "EmbeddingCache", "EmbeddingPort", "EmbeddingResult", "embed_key"]
