"""Anthropic's Messages API, and the servers that speak it."""

from ._model import AnthropicModel
from ._prompt_cache import AnthropicPromptCache

__all__ = ["AnthropicModel", "AnthropicPromptCache"]
