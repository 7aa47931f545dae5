"""What is known of a value before any call: its kinds, fields and items."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from .values import DURATION, FLAG, LIST, NULL, NUMBER, OBJECT, TEXT, TIME, as_number

_KINDS = {
    **dict.fromkeys(("integer", "number"), NUMBER),
    "string": TEXT,
    "boolean": FLAG,
    "null": NULL,
    "array": LIST,
    "object": OBJECT,
}
_MAX_DEPTH = 8


class Type(NamedTuple):
    kinds: frozenset[str] | None = None
    """None when it may be anything."""
    fields: Mapping[str, Type] | None = None
    """All the fields that it can have, if that is known."""
    item: Type | None = None
    """That of a list's items, or of an object's values."""
    choices: frozenset[Any] | None = None
    is_decimal: bool = False
    """A number that JSON carries as a text."""
    origin: tuple[Any, ...] = ()
    """For a part of an earlier call: the `calls(...)` that it came from, and the path to it."""

    def may_be(self, *kinds: str) -> bool:
        return self.kinds is None or not self.kinds.isdisjoint(kinds)

    def __str__(self) -> str:
        return " or ".join(sorted((self.kinds or {"any value"}) - {NULL})) or NULL


ANY = Type()


def of_kind(kind: str | None, **known: Any) -> Type:
    return Type(None if kind is None else frozenset({kind}), **known)


def of_annotation(annotation: Any) -> Type:
    try:
        if hasattr(annotation, "_fields"):  # a named tuple, which JSON has as a list
            return of_kind(OBJECT, fields=dict.fromkeys(annotation._fields, ANY))
        return of_schema(TypeAdapter(annotation).json_schema(mode="serialization"))
    except Exception:  # one that pydantic cannot describe says nothing about the value
        return ANY


def of_schema(schema: Any, root: Any = None, depth: int = 0) -> Type:
    root = schema if root is None else root
    if not isinstance(schema, Mapping) or depth > _MAX_DEPTH:
        return ANY
    if isinstance(reference := schema.get("$ref"), str):
        target = root
        for step in reference.split("/")[1:]:
            target = target.get(step) if isinstance(target, Mapping) else None
        return of_schema(target, root, depth + 1) if reference.startswith("#") else ANY
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return (
            ANY
            if "properties" in schema
            else union([of_schema(o, root, depth + 1) for o in options])
        )
    named = schema.get("type")
    kinds = {_KINDS.get(str(name)) for name in (named if isinstance(named, list) else [named])}
    if None in kinds or "allOf" in schema:
        return ANY
    if TEXT in kinds and _is_decimal(schema):
        return Type(frozenset(k for k in {*kinds, NUMBER} - {TEXT} if k), is_decimal=True)
    kinds |= {TIME} if schema.get("format") in ("date", "date-time") else set()
    kinds |= {DURATION} if schema.get("format") == "duration" else set()
    others, listed = schema.get("additionalProperties"), schema.get("properties")
    is_closed = isinstance(listed, Mapping) and not others and "patternProperties" not in schema
    choices = schema.get("enum", [schema["const"]] if "const" in schema else None)
    return Type(
        frozenset(filter(None, kinds)),
        {k: of_schema(s, root, depth + 1) for k, s in listed.items()}
        if is_closed and listed is not None
        else None,
        None if listed else of_schema(schema.get("items", others), root, depth + 1),
        frozenset(choices) if choices and all(isinstance(c, str) for c in choices) else None,
    )


def union(options: list[Type]) -> Type:
    if any(option.kinds is None for option in options):
        return ANY
    kinds = frozenset().union(*(option.kinds or () for option in options))
    valued = [option for option in options if option.kinds != frozenset({NULL})]
    if len(valued) == 1:
        return valued[0]._replace(kinds=kinds)
    return Type(kinds, is_decimal=any(option.is_decimal for option in options))


def decimals_in(known: Type) -> Callable[[Any], Any] | None:
    """A function that makes numbers of the decimals in such a value; None if it has none."""
    if known.is_decimal:
        return lambda value: value if (number := as_number(value)) is None else number
    inner = {name: decimals_in(field) for name, field in (known.fields or {}).items()}
    each = None if known.item is None else decimals_in(known.item)
    if each is None and not any(inner.values()):
        return None

    def convert(value: Any) -> Any:
        if isinstance(value, list) and each is not None:
            return list(map(each, value))
        if not isinstance(value, dict):
            return value
        return {
            k: part if (to := inner.get(k, each)) is None else to(part) for k, part in value.items()
        }

    return convert


def _is_decimal(schema: Mapping[str, Any]) -> bool:
    return schema.get("format") == "decimal" or str(schema.get("pattern")).startswith(
        "^(?!^[-+.]*$)"
    )
