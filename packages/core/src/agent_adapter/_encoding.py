"""The one encoder that turns any result into JSON or text for a model, a client or an event."""

from __future__ import annotations

import dataclasses
import json
import math
from abc import abstractmethod
from collections.abc import Mapping
from enum import Enum
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

_MAX_DEPTH = 100
# Python refuses to write longer integers as text.
_MAX_INT_BITS = 14_000
_to_json = json.JSONEncoder(ensure_ascii=False).encode


class Media:
    """A base of `Image` and `File`, by which they are known without building their models."""

    __slots__ = ()

    @property
    @abstractmethod
    def placeholder(self) -> str:
        """What stands for it where only text fits."""


def _has_media(value: Any) -> bool:
    items = value if isinstance(value, list | tuple) else (value,)
    return any(isinstance(item, Media) for item in items)


def to_jsonable(value: Any) -> Any:
    """Convert a value to plain JSON data. It never raises.

    Args:
        value: Anything. An image or a file becomes a short placeholder.
    """
    return _convert(value, ())


def to_text(value: Any) -> str:
    """Return what a model sees of a value. It never raises.

    Args:
        value: Text, which is left as it is, or anything else, which is written as JSON.
    """
    if type(value) is str:
        return _well_formed(value)
    if isinstance(value, list | tuple) and _has_media(value):
        return "\n".join(map(to_text, value))
    data = _convert(value, ())
    return data if isinstance(data, str) else _to_json(data)


def _well_formed(text: str) -> str:
    # A lone surrogate, as in an undecodable file name, cannot be sent as UTF-8.
    return text if text.isascii() else text.encode("utf-8", "replace").decode("utf-8")


def _convert(value: Any, parents: tuple[int, ...]) -> Any:
    kind = type(value)
    if kind is str:
        return _well_formed(value)
    if kind is int:
        return value if value.bit_length() < _MAX_INT_BITS else hex(value)
    if value is None or kind is bool:
        return value
    if kind is float:
        return value if math.isfinite(value) else str(value)
    if id(value) in parents:
        return "[circular reference]"
    if len(parents) >= _MAX_DEPTH:
        return "[nested too deeply]"
    try:
        return _convert_object(value, (*parents, id(value)))
    except Exception:
        # Not repr(): that of a client or a connection can hold credentials.
        return f"[{kind.__name__} object]"


def _convert_object(value: Any, parents: tuple[int, ...]) -> Any:
    if type(value) is dict or isinstance(value, Mapping):
        return {
            key if type(key) is str and key.isascii() else to_text(key): _convert(item, parents)
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [_convert(item, parents) for item in value]
    if isinstance(value, set | frozenset):
        return sorted((_convert(item, parents) for item in value), key=_to_json)
    if isinstance(value, Media):
        return value.placeholder
    if isinstance(value, bytes | bytearray | memoryview):
        try:
            return bytes(value).decode("utf-8")
        except UnicodeDecodeError:
            return f"[binary data: {len(value)} bytes]"
    if isinstance(value, BaseException):
        return f"[{type(value).__name__}]"
    return _convert(simplified(value), parents)


def simplified(value: Any) -> Any:
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, BaseModel):
        return _model_fields(value)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(value, "tolist"):  # NumPy arrays and scalars
        return value.tolist()
    if hasattr(value, "__next__"):
        raise TypeError("reading an iterator would use it up, and might never end")
    try:
        return to_jsonable_python(value)
    except ValueError:
        if not any("__str__" in vars(base) for base in type(value).__mro__[:-1]):
            raise
        return str(value)


def _model_fields(model: BaseModel) -> Any:
    if not any(_has_media(field) for field in model.__dict__.values()):
        try:
            return model.model_dump(mode="json", by_alias=True, warnings=False)
        except ValueError:
            pass
    hidden = {name for name, field in type(model).model_fields.items() if field.exclude}
    return {name: field for name, field in model if name not in hidden}
