"""Checks of settings, with errors that name the setting."""

from __future__ import annotations

import math
from typing import TypeVar

from agent_adapter.errors._base import ConfigError

T = TypeVar("T")


def require_count(name: str, value: int, *, minimum: int = 1) -> int:
    """Return `value` if it is a whole number that is large enough.

    Args:
        name: The setting's name, for the error.
        value: What was given.
        minimum: The least that is allowed.

    Raises:
        ConfigError: It is not such a number.
    """
    if isinstance(value, bool) or not isinstance(value, int) or value < minimum:
        raise ConfigError(f"{name} must be a whole number of at least {minimum}, got {value!r}")
    return value


def require_amount(name: str, value: float, *, allow_zero: bool = False) -> float:
    """Return `value` if it is a finite number above zero.

    Args:
        name: The setting's name, for the error.
        value: What was given.
        allow_zero: Whether zero passes too.

    Raises:
        ConfigError: It is not such a number.
    """
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    if not is_number or not math.isfinite(value) or value < 0 or (value == 0 and not allow_zero):
        bound = "of at least 0" if allow_zero else "above 0"
        raise ConfigError(f"{name} must be a finite number {bound}, got {value!r}")
    return value


def require_type(name: str, value: T, kind: type) -> T:
    """Return `value` if it is an instance of `kind`.

    Args:
        name: The setting's name, for the error.
        value: What was given.
        kind: The class that it must have.

    Raises:
        ConfigError: It has another class.
    """
    if not isinstance(value, kind):
        raise ConfigError(f"{name} must be a {kind.__name__}, got {type(value).__name__}")
    return value


def require_methods(name: str, value: T, *methods: str) -> T:
    """Return `value` if it is None or an object with these methods.

    Args:
        name: The setting's name, for the error.
        value: What was given.
        *methods: The names of the methods.

    Raises:
        ConfigError: It lacks a method, or is a class in place of an instance.
    """
    if isinstance(value, type):
        raise ConfigError(f"{name} must be an instance: write {value.__name__}(...)")
    if value is not None and not all(callable(getattr(value, m, None)) for m in methods):
        wanted = ", ".join(methods)
        raise ConfigError(f"{name} must have the methods {wanted}, got {type(value).__name__}")
    return value
