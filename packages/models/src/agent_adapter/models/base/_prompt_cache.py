"""The protocol of a provider's prompt-cache settings."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Protocol, runtime_checkable

from agent_adapter import LLMRequest


@runtime_checkable
class PromptCachePlugin(Protocol):
    """Adds what a provider needs to cache a prompt's prefix to the arguments of its SDK."""

    def apply(self, request: LLMRequest, kwargs: dict[str, Any], /) -> dict[str, Any]:
        """The arguments to send. Nested values are shared, so copy one before changing it.

        Args:
            request: What the model is asked.
            kwargs: The arguments for the provider's SDK.
        """

    def key_fields(self, request: LLMRequest, /) -> Mapping[str, Any]:
        """The plug-in's settings that change the reply, for the response cache's key.

        Args:
            request: What the model is asked.
        """
