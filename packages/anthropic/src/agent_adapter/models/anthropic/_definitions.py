"""Tools and output schemas in Anthropic's dialect, within the limits of one request."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from agent_adapter import ToolDef
from agent_adapter.models import OutputSchema
from agent_adapter.models.base import DeferredTool, per_definition
from agent_adapter.schema import anthropic_schema, safe_name

Json = dict[str, Any]
_MAX_TOOLS, _MAX_OPTIONAL, _MAX_UNIONS = 20, 24, 16


@dataclass(frozen=True, slots=True)
class _Wire:
    schema: Json
    strict: bool
    optional: int = 0
    unions: int = 0


def output_format(schema: OutputSchema) -> Json | None:
    """The `output_config.format` for `schema`; None if Anthropic cannot enforce it."""
    wire = _convert(schema, schema.strict)
    return {"type": "json_schema", "schema": wire.schema} if wire.strict else None


def tool_definitions(
    tools: Iterable[ToolDef], *, strict: bool, beside: OutputSchema | None = None
) -> list[Json]:
    """The wire tools. They are strict, in order, as long as one request's limits allow it."""
    output = _Wire({}, False) if beside is None else _convert(beside, beside.strict)
    count, optional, unions = 0, output.optional, output.unions
    definitions = []
    for tool in tools:
        wire = _convert(tool, strict and tool.strict and count < _MAX_TOOLS)
        if optional + wire.optional > _MAX_OPTIONAL or unions + wire.unions > _MAX_UNIONS:
            wire = _convert(tool, False)
        count, optional, unions = (
            count + wire.strict,
            optional + wire.optional,
            unions + wire.unions,
        )
        definition: Json = {
            "name": safe_name(tool.name),
            "description": tool.description,
            "input_schema": wire.schema,
        }
        if isinstance(tool, DeferredTool):
            definition["defer_loading"] = True
        definitions.append({**definition, "strict": True} if wire.strict else definition)
    return definitions


@per_definition
def _convert(source: ToolDef | OutputSchema, strict: bool) -> _Wire:
    schema = source.json_schema if isinstance(source, OutputSchema) else source.parameters
    wire = anthropic_schema(schema, strict=strict)
    if not wire.strict:
        return _Wire(wire.schema, False)
    return _Wire(wire.schema, True, *_count(wire.schema, wire.schema.get("$defs", {}), {}))


def _count(node: Json, definitions: Json, known: dict[str, tuple[int, int]]) -> tuple[int, int]:
    """The optional and union-typed parameters of a strict schema, with references written out."""
    if (ref := node.get("$ref")) is not None:
        if ref not in known:
            known[ref] = _count(definitions[ref.rpartition("/")[2]], definitions, known)
        return known[ref]
    properties = node.get("properties", {})
    optional = len(properties) - len(node.get("required", ()))
    unions = int("anyOf" in node or isinstance(node.get("type"), list))
    for child in (*properties.values(), *node.get("anyOf", ()), node.get("items")):
        if isinstance(child, dict):
            below = _count(child, definitions, known)
            optional, unions = optional + below[0], unions + below[1]
    return optional, unions
