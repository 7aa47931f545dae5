"""JSON's own ideas of type and equality, which differ from Python's."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

TYPES = ("string", "integer", "number", "boolean", "object", "array", "null")
_BY_CLASS = (
    (str, "string"),
    (bool, "boolean"),
    (int, "integer"),
    (dict, "object"),
    (list, "array"),
    (type(None), "null"),
)


def type_of(value: Any) -> str:
    """The narrowest JSON Schema type of `value`; empty for what is not JSON.

    Args:
        value: JSON data.
    """
    for cls, name in _BY_CLASS:
        if isinstance(value, cls):
            return name
    if isinstance(value, float):
        return "integer" if value.is_integer() else "number"
    return ""


def identity(value: Any) -> Hashable:
    """A key that is equal for equal JSON values: 1 is 1.0, and is not `true`."""
    if isinstance(value, dict):
        return frozenset((key, identity(item)) for key, item in value.items())
    if isinstance(value, list):
        return tuple(map(identity, value))
    if isinstance(value, bool):
        return (bool, value)
    return value if isinstance(value, Hashable) else (object, id(value))
