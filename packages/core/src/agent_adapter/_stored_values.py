"""Results as JSON that gives the same value back, for caches and stored outcomes.

Plain JSON stays as it is. Anything else becomes `{"$aa": tag, "v": data}`, as does a dict that
has that key itself. The record that holds a packed value carries the format version.
"""

from __future__ import annotations

import json
import math
from base64 import b64decode, b64encode
from collections.abc import Callable, Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from functools import lru_cache
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

from pydantic import TypeAdapter

from agent_adapter._encoding import Media, simplified, to_jsonable, to_text

_TAG = "$aa"
_MAX_DEPTH = 110  # above that of `to_jsonable`, so its output always packs
_COLLECTIONS: dict[str, type] = {"tuple": tuple, "set": set, "frozenset": frozenset}


def _base64(data: bytes | bytearray) -> str:
    return b64encode(data).decode("ascii")


def _write_datetime(value: datetime) -> list[str]:
    # An offset alone would give wrong answers to arithmetic across a change of clocks.
    zone = value.tzinfo.key if isinstance(value.tzinfo, ZoneInfo) else None
    return [value.isoformat(), zone] if zone else [value.isoformat()]


def _read_datetime(data: list[str]) -> datetime:
    value = datetime.fromisoformat(data[0])
    try:
        return value.astimezone(ZoneInfo(data[1])) if data[1:] else value
    except KeyError:  # this host does not know the zone
        return value


def _media_class(tag: str) -> type | None:
    if tag not in ("image", "file"):
        return None
    from agent_adapter._media import File, Image

    return Image if tag == "image" else File


_LEAVES: dict[type, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    # These three only where JSON cannot hold them: lone surrogates, huge integers, NaN.
    str: (
        lambda text: _base64(text.encode("utf-8", "surrogatepass")),
        lambda data: b64decode(data).decode("utf-8", "surrogatepass"),
    ),
    int: (hex, lambda data: int(data, 16)),
    float: (repr, float),
    bytes: (_base64, b64decode),
    bytearray: (_base64, lambda data: bytearray(b64decode(data))),
    datetime: (_write_datetime, _read_datetime),
    date: (date.isoformat, date.fromisoformat),
    time: (time.isoformat, time.fromisoformat),
    timedelta: (lambda d: [d.days, d.seconds, d.microseconds], lambda data: timedelta(*data)),
    Decimal: (str, Decimal),
    UUID: (str, UUID),
}
_READERS = {kind.__name__.lower(): read for kind, (_, read) in _LEAVES.items()}


def pack(value: Any) -> Any:
    """Convert a value to JSON data from which `unpack` can make it again. It never raises.

    Args:
        value: Anything that a tool can return.
    """
    try:
        return _pack(value, ())
    except Exception:
        return _pack_object(value, _pack(to_jsonable(value), ()))


def unpack(data: Any, returns: Any = None) -> Any:
    """Return the value that `pack` stored.

    Args:
        data: What `pack` gave.
        returns: The value's annotation. Models, dataclasses, enums and other objects are rebuilt
            from it, if that gives exactly what was stored. Otherwise they come back as plain data.

    Raises:
        ValueError: The data is damaged, or of a newer format.
    """
    objects: list[str] = []
    try:
        plain = _unpack(data, objects)
    except Exception as error:
        raise ValueError("the stored value is damaged, or from a newer release") from error
    if not objects or returns is None:
        return plain
    # A model that forbids extra fields still dumps its computed ones, hence the second try.
    for extra in (None, "ignore"):
        try:
            value = _adapter(returns).validate_python(
                plain, strict=False, by_alias=True, by_name=True, extra=extra
            )
        except Exception:
            continue
        if pack(value) == data:
            return value
    return plain


def _is_plain(value: Any) -> bool:
    kind = type(value)
    if kind is str:
        return bool(value.isascii() or to_text(value) == value)
    if kind is int:
        return bool(value.bit_length() <= 64)
    return math.isfinite(value) if kind is float else value is None or kind is bool


def _pack(value: Any, parents: tuple[int, ...]) -> Any:
    if _is_plain(value):
        return value
    kind = type(value)
    if kind in _LEAVES:
        return {_TAG: kind.__name__.lower(), "v": _LEAVES[kind][0](value)}
    if issubclass(kind, Media) and kind is _media_class(tag := kind.__name__.lower()):
        return {_TAG: tag, "v": [value.base64, value.media_type, value.name]}
    if id(value) in parents or len(parents) > _MAX_DEPTH:
        raise RecursionError
    parents = (*parents, id(value))
    if kind is list:
        return [_pack(item, parents) for item in value]
    if kind is dict:
        if _TAG not in value and all(type(key) is str and _is_plain(key) for key in value):
            return {key: _pack(item, parents) for key, item in value.items()}
        pairs = [[_pack(key, parents), _pack(item, parents)] for key, item in value.items()]
        return {_TAG: "dict", "v": pairs}
    if kind in (tuple, set, frozenset):
        items = [_pack(item, parents) for item in value]
        return {_TAG: kind.__name__, "v": items if kind is tuple else sorted(items, key=json.dumps)}
    return _pack_object(value, _pack(_data_of(value), parents))


def _pack_object(value: Any, data: Any) -> dict[str, Any]:
    # The name is only ever compared, so that one member of a union cannot come back as another.
    return {_TAG: "object", "v": data, "type": type(value).__name__}


def _data_of(value: Any) -> Any:
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, Mapping):
        return dict(value)
    for base in (list, tuple, set, frozenset):
        if isinstance(value, base):
            return base(value)
    if hasattr(value, "__pydantic_fields__") or hasattr(value, "__dataclass_fields__"):
        return simplified(value)
    return to_jsonable(value)


def _unpack(data: Any, objects: list[str]) -> Any:
    if isinstance(data, list):
        return [_unpack(item, objects) for item in data]
    if not isinstance(data, dict):
        return data
    if _TAG not in data:
        return {key: _unpack(item, objects) for key, item in data.items()}
    tag = data[_TAG]
    if tag in _READERS:
        return _READERS[tag](data["v"])
    if media := _media_class(tag):
        return media(*data["v"])
    inner = _unpack(data["v"], objects)
    if tag == "object":
        objects.append(data["type"])
        return inner
    try:
        return dict(inner) if tag == "dict" else _COLLECTIONS[tag](inner)
    except TypeError:  # the members were hashable as objects, and are not as plain data
        return {to_text(key): item for key, item in inner} if tag == "dict" else list(inner)


_known_adapter: Callable[[Any], TypeAdapter[Any]] = lru_cache(maxsize=256)(TypeAdapter)


def _adapter(returns: Any) -> TypeAdapter[Any]:
    try:
        return _known_adapter(returns)
    except TypeError:  # an annotation that cannot be hashed
        return TypeAdapter(returns)
