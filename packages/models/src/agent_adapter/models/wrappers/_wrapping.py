"""What the models that wrap other models share."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from agent_adapter import LLMRequest, LLMResponse
from agent_adapter.authoring.models import bill_attempt, is_billed, port_name
from agent_adapter.errors import ConfigError, ModelError
from agent_adapter.models import LLMPort


class Wrapper:
    """A model around `models`, which goes by the name of the first.

    Args:
        *models: The models inside it.

    Raises:
        ConfigError: One of them is not a model port.
    """

    def __init__(self, *models: LLMPort) -> None:
        for model in models:
            if isinstance(model, type) or not isinstance(model, LLMPort):
                raise ConfigError(
                    f"{type(self).__name__} takes model ports, got {type(model).__name__}: "
                    "wrap a function in CallableModel, and pass a name to load_model"
                )
        self.models = models
        self.provider, self.model = port_name(models[0])

    def cache_key_fields(self, request: LLMRequest, /) -> Mapping[str, Any]:
        """Those of the wrapped model."""
        return self.models[0].cache_key_fields(request)


def bill_discarded(outcome: LLMResponse | ModelError) -> None:
    """Bill a reply or a failure that goes no further, and so would reach no ledger."""
    if outcome.usage is None or getattr(outcome, "cached", False) or is_billed(outcome):
        return
    bill_attempt(outcome.provider, outcome.model, outcome.usage)


def checked_errors(setting: str, given: Any) -> tuple[type[ModelError], ...]:
    """One `ModelError` class or several, as a tuple."""
    kinds = tuple(given) if isinstance(given, list | tuple | set) else (given,)
    if not all(isinstance(kind, type) and issubclass(kind, ModelError) for kind in kinds):
        raise ConfigError(f"{setting} takes ModelError classes, got {given!r}")
    return kinds
