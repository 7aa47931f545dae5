"""The JSON Schema that an imported tool came with."""

from __future__ import annotations

from collections.abc import Container, Mapping
from typing import Any

from agent_adapter.errors import ToolDefinitionError
from agent_adapter.schema._rules import ANNOTATIONS
from agent_adapter.schema._walk import (
    COMBINATORS,
    NAMED,
    SINGLE,
    Schema,
    bounded_copy,
    declared_types,
    facets,
    strip_titles,
)
from agent_adapter.schema._well_formed import checked_copy

_DESCRIBES_ARGUMENTS = ("properties", "$ref", *COMBINATORS)
_KEYWORDS = {*NAMED, *SINGLE, *ANNOTATIONS, "required", "dependentRequired"}
_KEYWORDS |= {"minProperties", "maxProperties"}


def checked_input_schema(tool: str, schema: Any) -> Schema:
    """A private copy of `schema`, if it is a JSON Schema of an object."""
    subject = f"the input schema of tool {tool!r}"
    if isinstance(schema, Mapping) and (stray := _stray_properties(schema)):
        problem = f'$: {", ".join(stray)} belong under "properties", beside "type": "object"'
    else:
        copy = checked_copy(schema, subject)
        if "object" in (declared_types(copy) or ["object"]):
            return copy
        problem = f"$: the type must be 'object', with the arguments in it, not {copy['type']!r}"
    raise ToolDefinitionError(f"{subject} is malformed", problems=[problem])


def _stray_properties(schema: Mapping[str, Any]) -> list[str]:
    """The names in a bare map of properties or examples; as a schema it would accept anything."""
    has_type = isinstance(schema.get("type"), str | list)
    if has_type or any(word in schema for word in _DESCRIBES_ARGUMENTS):
        return []
    return [
        repr(name)
        for name in schema
        if name not in _KEYWORDS and not str(name).startswith(("$", "x-"))
    ]


def visible_schema(schema: Mapping[str, Any], supplied: Container[str | None]) -> Schema:
    """The schema without titles, and without the arguments that the host supplies."""
    visible = bounded_copy(schema)
    visible["type"] = "object"
    strip_titles(visible)
    for part in facets(visible, visible):
        if "properties" in part:
            part["properties"] = {k: v for k, v in part["properties"].items() if k not in supplied}
        if "required" in part:
            part["required"] = [name for name in part["required"] if name not in supplied]
    return visible
