"""Walking a JSON Schema. The server shares no code with the converters that it judges."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ._wire import Json

FORMATS = frozenset(
    {"date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"}
)
_BY_NAME = ("properties", "$defs", "definitions", "defs")
_IN_PLACE = ("items", "prefixItems", "additionalProperties", "anyOf", "any_of", "oneOf", "allOf")


def walk(schema: Any, path: str = "#", depth: int = 1) -> Iterator[tuple[str, Json, int]]:
    """Each subschema, with its path and its level of nesting in objects."""
    if not isinstance(schema, dict):
        return
    yield path, schema, depth
    for keyword in _BY_NAME:
        for name, child in (schema.get(keyword) or {}).items():
            yield from walk(child, f"{path}/{keyword}/{name}", depth + (keyword == "properties"))
    for keyword in _IN_PLACE:
        children = schema.get(keyword)
        if isinstance(children, list):
            for index, child in enumerate(children):
                yield from walk(child, f"{path}/{keyword}/{index}", depth)
        else:
            yield from walk(children, f"{path}/{keyword}", depth)


def is_object(schema: Json) -> bool:
    """Whether `schema` describes an object."""
    kind = schema.get("type")
    return "object" in (kind if isinstance(kind, list) else [kind]) or "properties" in schema


def resolve(root: Json, ref: str) -> Any:
    """What a local `$ref` points at, or None."""
    if not ref.startswith("#"):
        return None
    target: Any = root
    for step in ref.split("/")[1:]:
        step = step.replace("~1", "/").replace("~0", "~")
        try:
            target = target[int(step) if isinstance(target, list) else step]
        except (LookupError, TypeError, ValueError):
            return None
    return target


def is_recursive(root: Json) -> bool:
    """Whether following `$ref`s can lead back to a schema on the way."""
    cleared: set[str] = set()

    def loops(ref: str, trail: tuple[str, ...]) -> bool:
        if ref in trail:
            return True
        if ref in cleared:
            return False
        refs = [node["$ref"] for _, node, _ in walk(resolve(root, ref)) if "$ref" in node]
        found = any(loops(inner, (*trail, ref)) for inner in refs)
        cleared.add(ref)
        return found

    return loops("#", ())
