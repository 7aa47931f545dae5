"""What the models that wrap other models share."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from agent_adapter._messages import LLMRequest, LLMResponse
from agent_adapter.errors import ConfigError, ModelError
from agent_adapter.runtime._current import current_context

from ._instrumented import port_name
from ._model_call import ModelCall, bill_attempt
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


def bill_discarded(outcome: LLMResponse | ModelError) -> None:
    """Bill a reply or a failure that goes no further, and so would reach no ledger."""
    if outcome.usage is None or getattr(outcome, "cached", False) or is_billed(outcome):
        return
    bill_attempt(outcome.provider, outcome.model, outcome.usage)


def is_billed(outcome: LLMResponse | ModelError) -> bool:
    """Whether an instrumented model inside the current call has charged for `outcome`."""
    if (found := _calls_around(outcome)) is None:
        return False
    outer, inner = found
    # Given the outer call's very request, the inner one leaves its ledger and hooks to it.
    shares_a_hook = any(hook is own for hook in outer._hooks.all for own in inner._hooks.all)
    return inner._ledger is not None or shares_a_hook


def rewritten(original: LLMResponse, changed: LLMResponse) -> LLMResponse:
    """`changed`, which is not billed again if `original` has been."""
    if (found := _calls_around(original)) is not None:
        found[0]._inner = (found[1], changed)
    return changed


def _calls_around(outcome: object) -> tuple[ModelCall, ModelCall] | None:
    """The current instrumented call, and the one inside it that ended with `outcome`."""
    call = (ctx := current_context()) and ctx._call
    if isinstance(call, ModelCall) and call._inner is not None and call._inner[1] is outcome:
        return call, call._inner[0]
    return None


def checked_errors(setting: str, given: Any) -> tuple[type[ModelError], ...]:
    """One `ModelError` class or several, as a tuple."""
    kinds = tuple(given) if isinstance(given, list | tuple | set) else (given,)
    if not all(isinstance(kind, type) and issubclass(kind, ModelError) for kind in kinds):
        raise ConfigError(f"{setting} takes ModelError classes, got {given!r}")
    return kinds
