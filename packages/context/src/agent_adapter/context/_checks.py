"""Checks of settings, made when an object is built."""

from __future__ import annotations

from typing import Any, TypeVar

from agent_adapter.errors import ConfigError

T = TypeVar("T")


def count(name: str, value: int, minimum: int = 1) -> int:
    if type(value) is not int or value < minimum:
        raise ConfigError(f"{name} must be a whole number of at least {minimum}, got {value!r}")
    return value


def seconds(name: str, value: float | None) -> float | None:
    if value is not None and (type(value) not in (int, float) or not value > 0):
        raise ConfigError(f"{name} must be a positive number of seconds or None, got {value!r}")
    return value


def one_of(name: str, value: T, *allowed: str) -> T:
    if value not in allowed:
        raise ConfigError(f"{name} must be one of {list(allowed)}, got {value!r}")
    return value


def having(name: str, value: T, method: str, example: str) -> T:
    if isinstance(value, type):
        raise ConfigError(f"{name} is the class {value.__name__}: pass an instance of it")
    if not callable(getattr(value, method, None)):
        raise ConfigError(f"{name} must be {example}, got {type(value).__name__}")
    return value


def function(name: str, value: T) -> T:
    if not callable(value):
        raise ConfigError(f"{name} must be a function, got {type(value).__name__}")
    return value


def model(name: str, value: T) -> T:
    return having(name, value, "generate", "a model port, such as load_model(...)")


def cache(name: str, value: T) -> T:
    if value is not None:
        having(name, value, "set", "a cache, such as MemoryCache()")
    return value


def listed(messages: Any) -> list[Any]:
    is_single = isinstance(messages, str | bytes | dict) or hasattr(messages, "role")
    if is_single or not hasattr(messages, "__iter__"):
        raise ConfigError(f"messages must be a list of messages, got {type(messages).__name__}")
    return list(messages)
