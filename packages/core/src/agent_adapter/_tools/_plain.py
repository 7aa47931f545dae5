"""The fast path, for calls whose arguments are scalars that already have the right types."""

from __future__ import annotations

import math
from collections.abc import Mapping
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo
from pydantic_core import from_json

from ._fields import Arguments, visible_name
from ._json import is_unicode

_SCALARS = (str, int, float, bool, NoneType)
_PURE_CHECKS = frozenset({"Gt", "Ge", "Lt", "Le", "MultipleOf", "MinLen", "MaxLen"})
_EXACT_INT = 2**53
_MISSING = object()
# The most JSON that one character, and one name with a number, can take.
_BYTES_PER_CHARACTER = 6
_BYTES_PER_FIELD = 32


def plain_types(field: FieldInfo) -> frozenset[type] | None:
    """The classes of the values that validation leaves as they are, if the field has no other."""
    if field.default_factory is not None or not all(map(_only_checks, field.metadata)):
        return None
    types: set[type] = set()
    for member in _members(field):
        if get_origin(member) is Literal and all(type(c) is str for c in get_args(member)):
            types.add(str)
        elif member in _SCALARS:
            types.add(member)
        else:
            return None
    return frozenset(types)


def _members(field: FieldInfo) -> tuple[Any, ...]:
    is_union = get_origin(field.annotation) in (Union, UnionType)
    return get_args(field.annotation) if is_union else (field.annotation,)


def _only_checks(item: Any) -> bool:
    cls = type(item)
    return cls is str or (cls.__module__ == "annotated_types" and cls.__name__ in _PURE_CHECKS)


def is_plain(model: type[BaseModel]) -> bool:
    """Whether the model came from a signature of scalars, and so runs no code of the user's."""
    return model.__base__ is Arguments and all(map(plain_types, model.model_fields.values()))


class PlainArguments:
    """Recognises the arguments of a plain model that need neither conversion nor repair."""

    def __init__(self, model: type[BaseModel], max_bytes: int) -> None:
        fields = {visible_name(name, field): field for name, field in model.model_fields.items()}
        self._types = {name: plain_types(field) or frozenset() for name, field in fields.items()}
        self._defaults = {n: _MISSING if f.is_required() else f.default for n, f in fields.items()}
        overhead = sum(_BYTES_PER_FIELD + _BYTES_PER_CHARACTER * len(name) for name in fields)
        self._max_characters = (max_bytes - overhead - 2) // _BYTES_PER_CHARACTER
        constrained = any(
            field.metadata or any(get_origin(member) is Literal for member in _members(field))
            for field in fields.values()
        )
        self._constrained = model if constrained else None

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
        for name, types in self._types.items():
            value = values[name]
            kind = type(value)
            if kind is int:
                if not -_EXACT_INT <= value <= _EXACT_INT:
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
        if room < 0:
            return None
        if self._constrained and not self._constrained.__pydantic_validator__.isinstance_python(
            values
        ):
            return None
        return values
