"""Key material for any object, such that different objects never give the same.

Their JSON would not do: it masks secrets and leaves out private and excluded fields.
"""

from __future__ import annotations

import dataclasses
import threading
from collections import OrderedDict
from contextlib import suppress
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from types import BuiltinFunctionType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any
from uuid import UUID
from weakref import WeakKeyDictionary

from pydantic import AnyUrl, BaseModel, SecretBytes, SecretStr

from agent_adapter._digest import canonical_json
from agent_adapter.runtime._fork import reset_after_fork
from agent_adapter.runtime._ids import quick_id

_SCALARS = frozenset({str, int, float, bool, type(None)})
_TOLD_BY_REPR = (bytes, date, time, timedelta, Decimal, UUID, PurePath, Enum, AnyUrl)
_MAX_DEPTH = 50
_MAX_OBJECTS = 1024


class _Identities:
    """A token for each live object. Forgetting one costs a miss, never a wrong hit."""

    def _reset(self) -> None:
        self._lock = threading.Lock()
        # The object is kept, because the id of a freed one is soon given to another.
        self._known: OrderedDict[int, tuple[object, str]] = OrderedDict()

    def token(self, value: object) -> str:
        with self._lock:
            known = self._known.pop(id(value), None) or (value, quick_id(""))
            self._known[id(value)] = known
            oldest = self._known.popitem(last=False) if len(self._known) > _MAX_OBJECTS else None
        del oldest  # outside the lock, since it may run a finaliser
        return known[1]


_identities = _Identities()
reset_after_fork(_identities)
_closures: WeakKeyDictionary[FunctionType, list[Any]] = WeakKeyDictionary()


def fingerprint(value: Any, parents: tuple[int, ...] = ()) -> Any:
    """JSON data to hash: data by its value, and anything else, such as a client, by identity.

    Args:
        value: Anything that a cached result may depend on.
        parents: The ids of the containers around it, so that a cycle ends.
    """
    kind = type(value)
    if kind in _SCALARS:
        return value
    if isinstance(value, _TOLD_BY_REPR):
        return [kind.__qualname__, repr(value)]
    is_endless = id(value) in parents or len(parents) > _MAX_DEPTH
    parts = None if is_endless else _parts(value)
    if parts is None:
        return ["@", _identities.token(value)]
    parents = (*parents, id(value))
    prints = [fingerprint(part, parents) for part in parts]
    if kind in (dict, MappingProxyType, set, frozenset):
        prints.sort(key=canonical_json)
    return [kind.__qualname__, prints]


def held_by(func: Any, parents: tuple[int, ...] = ()) -> list[Any]:
    """Key material for what a function brings with it: its `self`, or its closure's variables."""
    if isinstance(func, MethodType):
        return [_held(func.__self__, parents), *held_by(func.__func__, parents)]
    if not isinstance(func, FunctionType):
        return [] if isinstance(func, BuiltinFunctionType | type) else [_held(func, parents)]
    # As they first were, or a function that counts its calls would never be found again.
    if func not in _closures:
        variables = []
        for cell in func.__closure__ or ():
            with suppress(ValueError):  # not assigned yet
                variables.append(_held(cell.cell_contents, (*parents, id(func))))
        _closures[func] = variables
    return _closures[func]


def _held(value: Any, parents: tuple[int, ...]) -> Any:
    """What cannot change counts by its value, and the rest by its `cache_key` or its identity."""
    if isinstance(value, FunctionType):
        return [value.__qualname__, id(value) in parents or held_by(value, parents)]
    if isinstance(value, type | ModuleType):
        return [getattr(value, "__module__", ""), value.__name__]
    if type(value) in (*_SCALARS, tuple, frozenset) or isinstance(value, _TOLD_BY_REPR):
        return fingerprint(value)
    key = getattr(value, "cache_key", None)
    return ["key", key] if isinstance(key, str) else ["@", _identities.token(value)]


def _parts(value: Any) -> list[Any] | None:
    kind = type(value)
    if kind in (dict, MappingProxyType):
        return list(value.items())
    if kind in (list, tuple, set, frozenset):
        return list(value)
    if isinstance(value, SecretStr | SecretBytes):
        return [value.get_secret_value()]
    if isinstance(value, BaseModel):
        return [value.__dict__, value.__pydantic_extra__, value.__pydantic_private__]
    if dataclasses.is_dataclass(kind):
        slots = {field.name: getattr(value, field.name, None) for field in dataclasses.fields(kind)}
        return [slots | getattr(value, "__dict__", {})]
    return None
