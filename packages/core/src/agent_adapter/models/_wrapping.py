"""What the models that wrap other models share."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from agent_adapter._messages import LLMRequest, LLMResponse
from agent_adapter.errors import ConfigError, ModelError

from ._instrumented import InstrumentedModel, port_name
from ._model_call import bill_attempt
from ._port import LLMPort


class Wrapper:
    """A model around `models`, which goes by the name of the first."""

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


def bill_discarded(model: LLMPort, outcome: LLMResponse | ModelError) -> None:
    """Bill a reply or a failure of `model` that goes no further, and so reaches no ledger."""
    if outcome.usage is None or getattr(outcome, "cached", False):
        return
    leaves = list(_leaves(model))
    named = [leaf for leaf in leaves if port_name(leaf)[1] == outcome.model]
    if not all(isinstance(leaf, InstrumentedModel) for leaf in named or leaves):
        provider, name = port_name(model)
        bill_attempt(outcome.provider or provider, outcome.model or name, outcome.usage)


def _leaves(model: object) -> Iterator[Any]:
    if isinstance(model, Wrapper):
        for inner in model.models:
            yield from _leaves(inner)
    else:
        yield model


def checked_errors(setting: str, given: Any) -> tuple[type[ModelError], ...]:
    """One `ModelError` class or several, as a tuple."""
    kinds = tuple(given) if isinstance(given, list | tuple | set) else (given,)
    if not all(isinstance(kind, type) and issubclass(kind, ModelError) for kind in kinds):
        raise ConfigError(f"{setting} takes ModelError classes, got {given!r}")
    return kinds
