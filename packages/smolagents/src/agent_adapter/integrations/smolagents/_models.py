"""Wrapping a model's two ways to generate."""

from __future__ import annotations

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

from agent_adapter.errors import ConfigError


def wrapped(model: Any, generate: Callable[..., Any], stream: Callable[..., Any]) -> Any:
    """A copy of `model`; each wrapper gets the model's own method before the arguments."""
    if not callable(getattr(model, "generate", None)):
        raise ConfigError(f"expected a smolagents model, got {type(model).__name__}")
    twin = copy.copy(model)
    twin.generate = partial(generate, model.generate)
    if hasattr(model, "generate_stream"):  # an agent streams only where it finds this
        twin.generate_stream = partial(stream, model.generate_stream)
    return twin
