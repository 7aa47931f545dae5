"""Google's Gemini models, on the Gemini API or Vertex AI."""

from ._model import GeminiModel
from ._prompt_cache import GeminiPromptCache

__all__ = ["GeminiModel", "GeminiPromptCache"]
