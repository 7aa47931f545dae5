"""The models of every provider that LiteLLM knows."""

from ._model import LiteLLMModel

__all__ = ["LiteLLMModel"]
