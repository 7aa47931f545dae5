"""Finding the mistakes that make a document not a JSON Schema."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Any

from agent_adapter.errors import ToolDefinitionError

from ._values import TYPES
from ._walk import (
    LISTED,
    NAMED,
    Schema,
    applied_with,
    bounded_copy,
    child_path,
    children,
    nodes,
    resolve,
)

_PYTHON_TYPES = {
    "dict": "object",
    "list": "array",
    "tuple": "array",
    "float": "number",
    "int": "integer",
    "str": "string",
    "bool": "boolean",
}


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _is_names(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(name, str) for name in value)


_SHAPES: dict[str, tuple[str, Callable[[Any], bool]]] = {
    **dict.fromkeys(NAMED, ("an object", lambda value: isinstance(value, dict))),
    **dict.fromkeys(LISTED, ("a list of schemas", lambda v: isinstance(v, list) and bool(v))),
    **dict.fromkeys(("minimum", "maximum"), ("a number", _is_number)),
    # Draft 4 writes these two as booleans.
    **dict.fromkeys(
        ("exclusiveMinimum", "exclusiveMaximum"),
        ("a number", lambda value: isinstance(value, int | float)),
    ),
    **dict.fromkeys(
        (
            end + what
            for end in ("min", "max")
            for what in ("Length", "Items", "Properties", "Contains")
        ),
        ("a number of at least 0", lambda value: _is_number(value) and value >= 0),
    ),
    **dict.fromkeys(
        ("pattern", "format", "description"), ("a string", lambda value: isinstance(value, str))
    ),
    "multipleOf": ("a number above 0", lambda value: _is_number(value) and value > 0),
    "enum": ("a list", lambda value: isinstance(value, list)),
    "required": ("a list of property names, on the enclosing object", _is_names),
    "dependentRequired": (
        "an object of lists of names",
        lambda value: isinstance(value, dict) and all(map(_is_names, value.values())),
    ),
}


def checked_copy(schema: Any, subject: str = "the schema") -> Schema:
    """A private copy of `schema`, or a `ToolDefinitionError` that lists what is wrong with it."""
    if isinstance(schema, Mapping):
        copy = bounded_copy(schema)
        problems = list(_problems(copy))
        if not problems:
            return copy
    else:
        problems = [f"$: expected a JSON Schema object, got {type(schema).__name__}"]
    raise ToolDefinitionError(f"{subject} is malformed", problems=problems)


def _problems(root: Schema) -> Iterator[str]:
    try:
        if json.loads(json.dumps(root, allow_nan=False)) != root:
            yield "$: every key must be a string"
            return
    except (TypeError, ValueError) as error:
        yield f"$: it must hold only JSON values ({error})"
        return
    applied = {}
    for path, node in nodes(root):
        applied[id(node)] = [id(child) for child in applied_with(root, node)]
        yield from (f"{path}: {problem}" for problem in _keyword_problems(root, node))
        for keyword, key, child in children(node):
            if not isinstance(child, dict | bool):
                where = child_path(path, keyword, key)
                yield f"{where}: expected a schema under {keyword!r}, got {type(child).__name__}"
    try:
        TopologicalSorter(applied).prepare()
    except CycleError:
        yield "$: a $ref leads back to itself without passing through a property or an item"


def _keyword_problems(root: Schema, node: Schema) -> Iterator[str]:
    for keyword, value in node.items():
        if keyword in _SHAPES and not _SHAPES[keyword][1](value):
            yield f"{keyword!r} must be {_SHAPES[keyword][0]}"
    declared = node.get("type", [])
    for name in declared if isinstance(declared, list) else [declared]:
        if name not in TYPES:
            fix = _PYTHON_TYPES.get(str(name)) or f"one of {', '.join(TYPES)}, or no type"
            yield f"unknown type {name!r}; use {fix}"
    if "$ref" in node and resolve(root, node["$ref"]) is None:
        yield f"$ref {node['$ref']!r} is not in this schema; copy its target into $defs"
