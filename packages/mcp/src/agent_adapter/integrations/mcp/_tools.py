"""A tool as MCP lists it."""

from __future__ import annotations

from copy import deepcopy
from typing import Any, get_args

from mcp.types import Tool, ToolAnnotations
from pydantic import PydanticUndefinedAnnotation, PydanticUserError, TypeAdapter

from agent_adapter import File, Image, ToolSpec
from agent_adapter.integrations.base import IntegrationBase, ToolRunner

TARGET = "mcp"
RELAYED = "mcp-relay"
"""The target of the specs that stand for prompts and resources."""
WRAPPER_KEY = "result"
_ROOT_KEYWORDS = ("$schema", "$defs", "definitions")


def tool_annotations(spec: ToolSpec) -> dict[str, bool]:
    """The fields of `ToolAnnotations` that follow from `effects`, `confirm` and `idempotent`.

    Args:
        spec: The tool.
    """
    effects = spec.effects or (None if spec.confirm is False else "destructive")
    hints = {}
    if effects is not None:
        hints["read_only_hint"] = effects == "read"
    if effects not in (None, "read"):
        hints["destructive_hint"] = effects == "destructive"
    if spec.idempotent is not None:
        hints["idempotent_hint"] = spec.idempotent
    return hints


def result_schema(spec: ToolSpec) -> dict[str, Any] | None:
    """The schema of the tool's own value, if it has one that says anything."""
    if spec.output_schema is not None:
        return deepcopy(dict(spec.output_schema))
    if spec.returns in (None, type(None)) or _holds_media(spec.returns):
        return None
    try:
        schema = TypeAdapter(spec.returns).json_schema(mode="serialization")
    except (PydanticUserError, PydanticUndefinedAnnotation):
        return None
    # A recursive model is only a reference at the top.
    name = schema.get("$ref", "").removeprefix("#/$defs/")
    if name in schema.get("$defs", ()):
        return {**schema["$defs"][name], "$defs": schema["$defs"]}
    return schema or None


def _holds_media(annotation: Any) -> bool:
    return annotation in (Image, File) or any(map(_holds_media, get_args(annotation)))


def is_object(schema: dict[str, Any]) -> bool:
    return schema.get("type") == "object"


def output_schema_for(spec: ToolSpec) -> dict[str, Any] | None:
    """The tool's `outputSchema`; a value that is not an object goes under `result`.

    Args:
        spec: The tool.
    """
    schema = result_schema(spec)
    if schema is None or is_object(schema):
        return schema
    root = {keyword: schema.pop(keyword) for keyword in _ROOT_KEYWORDS if keyword in schema}
    return {"type": "object", "properties": {WRAPPER_KEY: schema}, "required": [WRAPPER_KEY]} | root


def unwrapped(schema: dict[str, Any] | None) -> dict[str, Any] | None:
    """The schema inside a `result` wrapper, or None if `schema` is not one."""
    if schema is None or schema.get("required") != [WRAPPER_KEY]:
        return None
    properties = schema.get("properties")
    if not isinstance(properties, dict) or properties.keys() != {WRAPPER_KEY}:
        return None
    if not isinstance(inner := properties[WRAPPER_KEY], dict):
        return None
    return inner | {keyword: schema[keyword] for keyword in _ROOT_KEYWORDS if keyword in schema}


def mcp_tool(spec: ToolSpec) -> Tool:
    """The MCP definition of `spec`.

    Args:
        spec: The tool.
    """
    hints = tool_annotations(spec)
    return Tool(
        name=spec.name,
        description=spec.description,
        input_schema={**deepcopy(spec.parameters), "type": "object"},
        output_schema=output_schema_for(spec),
        annotations=ToolAnnotations.model_validate(hints, by_name=True) if hints else None,
    )


class MCPIntegration(IntegrationBase):
    """Exports `mcp.types.Tool` definitions; `mcp_server` runs their calls."""

    name = extra = TARGET
    requires = ("mcp",)

    def export_tool(self, spec: ToolSpec, *, executor: ToolRunner | None = None) -> Tool:
        return mcp_tool(spec)


INTEGRATION = MCPIntegration()
