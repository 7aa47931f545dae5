"""Showing validated values in the shape of the JSON that they came from."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Mapping
from typing import Any

from pydantic import RootModel

from ._json import JsonCopier, NotJson
from ._objects import fields_of, is_instance, sort_key


def reflect(given: Any, value: Any) -> Any:
    """`given`, with each scalar replaced by the JSON form of what validation made of it.

    No key is added, so a default factory cannot make two calls differ, and a model's unset
    fields stay unset.
    """
    kind = type(value)
    if kind is type(given) and kind in (str, int, bool):
        return value
    if isinstance(value, RootModel):
        return reflect(given, value.root)
    if isinstance(given, dict):
        fields = _by_name(value)
        return {k: reflect(item, fields[k]) if k in fields else item for k, item in given.items()}
    if isinstance(given, list):
        return _reflect_items(given, value)
    if kind is float and not math.isfinite(value):
        raise NotJson("Input should be a finite number")
    shown = _as_json(value, given)
    return given if isinstance(shown, dict | list) else shown


def _reflect_items(given: list[Any], value: Any) -> list[Any]:
    if isinstance(value, set | frozenset):
        if any(isinstance(item, dict | list) for item in given):
            return sorted(given, key=sort_key)
        items: list[Any] = _as_json(value, given)
        return items
    if isinstance(value, list | tuple | deque) and len(value) == len(given):
        return list(map(reflect, given, value))
    return given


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
