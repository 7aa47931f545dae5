"""What a model can do."""

from __future__ import annotations

from collections.abc import Callable

from pydantic import NonNegativeInt, PositiveInt

from agent_adapter._record import Record


class ModelCaps(Record):
    """One model's features and limits; the defaults turn every provider-specific feature off."""

    prompt_cache_key: bool = False
    """OpenAI: requests may carry `prompt_cache_key`."""
    prompt_cache_retention_24h: bool = False
    """OpenAI: a cached prefix can be kept for a day."""
    prompt_cache_options: bool = False
    """OpenAI: requests may carry `prompt_cache_options`."""
    explicit_cache: bool = False
    """Gemini: a prefix can be stored as cached content."""
    cache_control: bool = False
    """Anthropic: blocks may carry `cache_control`."""
    min_cache_tokens: NonNegativeInt = 1024
    """The provider does not cache a shorter prefix."""
    structured_output: bool = True
    """Whether the provider can enforce an output schema."""
    reasoning: bool = False
    """Whether it is a reasoning model."""
    context_window: PositiveInt | None = None
    """The most tokens of a request, if that is known."""
    max_output_tokens: PositiveInt | None = None
    """The most tokens of a reply, if that is known."""

    def prompt_window(self) -> int | None:
        """The tokens left for a prompt beside the longest reply; None if the window is unknown."""
        if self.context_window is None:
            return None
        left = self.context_window - (self.max_output_tokens or 0)
        # Where a reply may fill the whole window, reserving it would leave no prompt at all.
        return left if left > 0 else self.context_window


CapabilityLookup = Callable[[str], ModelCaps]
"""Model name -> its capabilities, such as `Prices.default().caps`."""
