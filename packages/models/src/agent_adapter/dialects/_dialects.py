"""A schema as OpenAI, Anthropic and Gemini each accept it."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from agent_adapter.authoring.schemas import (
    Merger,
    Schema,
    bounded_copy,
    declared_types,
    gather,
    has_alternatives,
    nodes,
    reachable,
)
from agent_adapter.errors import SchemaNotPortable

from ._lowering import Inexpressible, Lowering, Subset
from ._measures import fits_anthropic, fits_openai

_FORMATS = frozenset(
    {"date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"}
)
_SCALARS = frozenset({"string", "integer", "number", "boolean"})
_BOUNDS = frozenset({"minimum", "maximum", "minItems", "maxItems"})
# No `default` for OpenAI: Azure refuses it.
_OPENAI = Subset(
    keywords=_BOUNDS | {"exclusiveMinimum", "exclusiveMaximum", "multipleOf", "pattern"},
    formats=_FORMATS,
    enum_types=_SCALARS,
    strict=True,
    requires_all=True,
)
_ANTHROPIC = Subset(
    keywords=frozenset({"default", "pattern"}),
    formats=_FORMATS | {"uri"},
    enum_types=_SCALARS,
    strict=True,
    max_min_items=1,
)
_GEMINI = Subset(
    keywords=_BOUNDS | {"prefixItems"},
    formats=frozenset({"date-time", "date", "time"}),
    enum_types=_SCALARS - {"boolean"},
    strict=False,
)


@dataclass(frozen=True)
class WireSchema:
    """A schema to send, and the `strict` flag to send with it."""

    schema: dict[str, Any]
    """A JSON Schema."""
    strict: bool
    """Whether the provider is asked to enforce it."""


def openai_schema(schema: Mapping[str, Any], *, strict: bool = True) -> WireSchema:
    """`schema` for OpenAI: strict if asked and possible, with null for what is optional.

    Args:
        schema: A JSON Schema.
        strict: Whether to ask for strict mode, where it can express the schema.
    """
    return _render(schema, _OPENAI if strict else None, fits_openai)


def anthropic_schema(schema: Mapping[str, Any], *, strict: bool = True) -> WireSchema:
    """`schema` for Anthropic: strict if asked and possible; what is optional stays so.

    Args:
        schema: A JSON Schema.
        strict: Whether to ask for strict mode, where it can express the schema.
    """
    return _render(schema, _ANTHROPIC if strict else None, fits_anthropic)


def gemini_schema(schema: Mapping[str, Any]) -> WireSchema:
    """`schema` for Gemini's `parametersJsonSchema`; Gemini has no strict flag, so it is False.

    Args:
        schema: A JSON Schema.
    """
    root, targets = _gather_object(schema)
    lowered = Lowering(_GEMINI, targets).run(Merger(targets).object_root(root))
    _make_cycles_optional(lowered.get("$defs", {}))
    return WireSchema(bounded_copy(lowered), strict=False)


def _gather_object(schema: Mapping[str, Any]) -> tuple[Schema, dict[str, Any]]:
    root, targets = gather(schema)
    root = Merger(targets).flatten(root)
    if "object" not in (declared_types(root) or ["object"]):
        raise SchemaNotPortable(
            "providers take only an object at the root of a schema",
            problems=[f"$: the type is {root['type']!r}; make it a property of an object"],
        )
    return root, targets


def _render(
    schema: Mapping[str, Any], subset: Subset | None, fits: Callable[[Schema], bool]
) -> WireSchema:
    given, targets = _gather_object(schema)
    root = Merger(targets).object_root(given)
    if subset is not None and not has_alternatives(given):
        with contextlib.suppress(Inexpressible, SchemaNotPortable):
            lowered = bounded_copy(Lowering(subset, targets).run(root))
            if fits(lowered):
                return WireSchema(lowered, strict=True)
    root.setdefault("properties", {})
    if definitions := reachable(root, targets):
        root["$defs"] = definitions
    root = bounded_copy(root)
    for _, node in nodes(root):
        if "array" in declared_types(node):
            node.setdefault("items", {})  # OpenAI refuses an array without it, strict or not
    return WireSchema(root, strict=False)


def _make_cycles_optional(definitions: dict[str, Schema]) -> None:
    """Gemini follows a cycle only through properties that are not required."""
    for name, definition in definitions.items():
        if name not in reachable(definition, definitions):
            continue
        for _, node in nodes(definition):
            if "required" in node:
                node["required"] = [
                    key
                    for key in node["required"]
                    if name not in reachable(node["properties"][key], definitions)
                ]
