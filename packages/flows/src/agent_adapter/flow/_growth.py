"""Collections in a state that grow by a few items, at a cost that does not depend on their size."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, fields, is_dataclass
from functools import lru_cache
from typing import Any

from pydantic import BaseModel

from agent_adapter.authoring.runners import values_of

COLLECTIONS = (list, tuple, set, frozenset, dict)
Index = dict[Any, int]


@dataclass(slots=True)
class Growth:
    """How one merge made the collection `value` out of `base`."""

    base: Any
    value: Any
    piece: Any
    """A collection of the same type: the items at `replaced`, and then those that were added."""
    replaced: tuple[int, ...] = ()
    index: Index | None = None
    """The position of each key in `value`. The next merge takes it over."""


def grown(
    base: Any, items: Any, key: Callable[[Any], Any] | None, replaces: bool, last: Growth | None
) -> Growth:
    """`base` with `items`. One whose `key` is there `replaces` that item, or else is dropped."""
    kind = type(base)
    if kind not in (list, tuple):
        return Growth(base, base | items, items if kind is dict else items - base)
    if key is None:
        return Growth(base, base + items, items)
    if last is not None and last.value is base and len(last.index or ()) == len(base) > 0:
        index, last.index, merged = last.index or {}, None, list(base)
    else:
        index, merged = {}, []
        add_by_key(merged, base, key, replaces, index)
    size = len(merged)
    touched = add_by_key(merged, items, key, replaces, index)
    replaced = tuple(sorted({place for place in touched if place < size}))
    piece = kind([*(merged[place] for place in replaced), *merged[size:]])
    value = merged if kind is list else tuple(merged)
    return Growth(base if size == len(base) else None, value, piece, replaced, index)


def add_by_key(
    merged: list[Any], items: Iterable[Any], key: Callable[[Any], Any], replaces: bool, index: Index
) -> list[int]:
    """Add `items` to `merged` and its `index`, and return the positions that were replaced."""
    replaced = []
    for item in items:
        if (place := index.setdefault(key(item), len(merged))) == len(merged):
            merged.append(item)
        elif replaces:
            merged[place] = item
            replaced.append(place)
    return replaced


class Equal:
    """A key that stands for an item and all that equal it, even if they cannot be hashed."""

    __slots__ = ("_hash", "item")

    def __init__(self, item: Any) -> None:
        self.item, self._hash = item, hash(_outline(item))

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Equal) and (self.item is other.item or self.item == other.item)


def _outline(value: Any) -> Hashable:
    """The same for values that are equal. Of one with an `__eq__` of its own, it is None."""
    compare: Any = type(value).__eq__
    if isinstance(value, dict):
        return frozenset((key, _outline(item)) for key, item in value.items())
    if compare in (list.__eq__, tuple.__eq__):
        return tuple(map(_outline, value))
    if isinstance(value, set):
        value = frozenset(value)
    if compare is BaseModel.__eq__:
        return _outline(values_of(value))
    source = getattr(getattr(compare, "__code__", None), "co_filename", "")
    if is_dataclass(value) and source == "<string>":  # `dataclass` wrote its `__eq__`
        return tuple(_outline(getattr(value, f.name)) for f in fields(value) if f.compare)
    try:
        return frozenset([value])
    except TypeError:
        return None


@lru_cache(maxsize=256)
def itemwise_fields(model: type[BaseModel]) -> tuple[str, ...]:
    """The collections of `model` that are valid if each item is: no validator sees them whole."""
    schema: Any = model.__pydantic_core_schema__
    schema = schema["schema"] if schema["type"] == "definitions" else schema
    if schema["type"] != "model" or schema.get("post_init") or schema.get("custom_init"):
        return ()
    if (inner := schema["schema"])["type"] != "model-fields" or _reads_other_fields(inner):
        return ()
    return tuple(name for name, field in inner["fields"].items() if _is_plain(field["schema"]))


def _is_plain(schema: Mapping[str, Any]) -> bool:
    while schema["type"] in ("default", "nullable"):
        schema = schema["schema"]
    if schema["type"] == "tuple" and schema.get("variadic_item_index") != 0:
        return False
    is_collection = any(schema["type"] == kind.__name__ for kind in COLLECTIONS)
    return is_collection and not schema.keys() & {"min_length", "max_length"}


def _reads_other_fields(schema: Any) -> bool:
    if isinstance(schema, dict):
        parts = (part for name, part in schema.items() if name != "default")
        kind = schema.get("type")
        return kind == "with-info" or (kind != "model" and any(map(_reads_other_fields, parts)))
    return isinstance(schema, list | tuple) and any(map(_reads_other_fields, schema))
