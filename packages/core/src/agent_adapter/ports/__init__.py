"""Protocols and records that several distributions share."""

from agent_adapter.models._embedding import EmbeddingPort, EmbeddingResult

__all__ = ["EmbeddingPort", "EmbeddingResult"]
