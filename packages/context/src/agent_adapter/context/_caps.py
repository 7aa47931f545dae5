"""What is known of the model behind a port."""

from __future__ import annotations

from agent_adapter import Prices
from agent_adapter.models import LLMPort, ModelCaps


def port_name(model: LLMPort) -> tuple[str, str]:
    """The provider and the model that a port says it is."""
    provider, name = getattr(model, "provider", ""), getattr(model, "model", "")
    return (
        provider if isinstance(provider, str) else "",
        name if isinstance(name, str) and name else type(model).__name__,
    )


def known_caps(model: LLMPort, name: str | None = None) -> ModelCaps:
    provider, own = port_name(model)
    return Prices.default().caps(name or own, provider=provider)
