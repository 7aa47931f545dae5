"""Showing validated values in the shape of the JSON that they came from."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, RootModel

from ._arguments import NotJson
from ._json import JsonCopier, sort_key
from ._objects import fields_of, is_instance

_SCALARS = frozenset({str, int, float, bool, type(None)})


def reflect(given: Any, value: Any) -> Any:
    """`given`, with each scalar replaced by the JSON form of what validation made of it.

    No key is added, so a default factory cannot make two calls differ, and a model's unset
    fields stay unset.
    """
    kind = type(value)
    if kind is type(given) and kind in _SCALARS and (kind is not float or math.isfinite(value)):
        return value
    if isinstance(value, RootModel):
        return reflect(given, value.root)
    if isinstance(given, dict):
        fields = _by_name(value)
        return {k: reflect(item, fields[k]) if k in fields else item for k, item in given.items()}
    if isinstance(given, list):
        return _reflect_items(given, value)
    _require_finite(value)
    shown = _as_json(value, given)
    return given if isinstance(shown, dict | list) else shown


def equivalent(first: Any, second: Any) -> bool:
    """Whether two validations gave the same values, leaving aside what factories made."""
    if isinstance(first, BaseModel) and type(first) is type(second):
        given = first.model_fields_set | second.model_fields_set
        return first.model_extra == second.model_extra and all(
            equivalent(vars(first).get(name), vars(second).get(name))
            for name, field in type(first).model_fields.items()
            if name in given or field.default_factory is None
        )
    if isinstance(first, list | tuple) and type(first) is type(second):
        return len(first) == len(second) and all(map(equivalent, first, second))
    if isinstance(first, dict) and isinstance(second, dict):
        return first.keys() == second.keys() and all(equivalent(first[k], second[k]) for k in first)
    try:
        return bool(first == second)
    except Exception:  # as arrays do
        return False


def _reflect_items(given: list[Any], value: Any) -> list[Any]:
    if isinstance(value, set | frozenset):
        if any(isinstance(item, dict | list) for item in given):
            return sorted(given, key=sort_key)
        for item in value:
            _require_finite(item)
        items: list[Any] = _as_json(value, given)
        return items
    if isinstance(value, list | tuple | deque) and len(value) == len(given):
        return list(map(reflect, given, value))
    return given


def _require_finite(value: Any) -> None:
    # pydantic reads the text "inf" as a float.
    if type(value) is float and not math.isfinite(value):
        raise NotJson("Input should be a finite number")


def _by_name(value: Any) -> Mapping[Any, Any]:
    if is_instance(value):
        return fields_of(value)
    if not isinstance(value, Mapping):
        return {}
    return {k if type(k) is str else str(_as_json(k, None)): item for k, item in value.items()}


def _as_json(value: Any, otherwise: Any) -> Any:
    try:
        return JsonCopier().copy(value)
    except ValueError:
        return otherwise
