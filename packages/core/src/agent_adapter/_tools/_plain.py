"""The fast path, for calls whose arguments are scalars that already have the right types."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from inspect import Parameter
from typing import Any

from pydantic_core import from_json

from ._json import is_unicode

_EXACT_INT = 2**53
# The most JSON that one character, and one name with a number, can take.
_BYTES_PER_CHARACTER = 6
_BYTES_PER_FIELD = 32
REQUIRED = Parameter.empty

PlainFields = Mapping[str, tuple[frozenset[type], Any]]
"""Each argument's classes, and its default or `REQUIRED`."""


class PlainArguments:
    """Recognises the arguments that need neither conversion nor repair."""

    def __init__(
        self, fields: PlainFields, max_bytes: int, is_valid: Callable[[Any], bool] | None = None
    ) -> None:
        self.names = frozenset(fields)
        self._types = [(name, types) for name, (types, _) in fields.items()]
        self._defaults = {name: default for name, (_, default) in fields.items()}
        overhead = sum(_BYTES_PER_FIELD + _BYTES_PER_CHARACTER * len(name) for name in fields)
        self._max_characters = (max_bytes - overhead - 2) // _BYTES_PER_CHARACTER
        self._is_valid = is_valid

    def read(self, arguments: object) -> dict[str, Any] | None:
        """The object that None or short, clean JSON text stands for; None for anything else."""
        if arguments is None:
            return {}
        if type(arguments) is not str or len(arguments) > self._max_characters:
            return None
        try:
            given = from_json(arguments)
        except (ValueError, TypeError):
            return None
        return given if type(given) is dict else None

    def complete(self, arguments: Mapping[str, Any]) -> dict[str, Any] | None:
        """The arguments with their defaults, or None when they need the full treatment."""
        values = {**self._defaults, **arguments}
        if len(values) != len(self._types):
            return None
        room = self._max_characters
        for name, types in self._types:
            value = values[name]
            kind = type(value)
            if kind is int:
                if abs(value) > _EXACT_INT:
                    return None
                if int not in types:
                    if float not in types:
                        return None
                    values[name] = float(value)
            elif kind not in types:
                return None
            elif kind is str:
                room -= len(value)
                if not (value.isascii() or is_unicode(value)):
                    return None
            elif kind is float and not math.isfinite(value):
                return None
        if room < 0 or (self._is_valid and not self._is_valid(values)):
            return None
        return values
