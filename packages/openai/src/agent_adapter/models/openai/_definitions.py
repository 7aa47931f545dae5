"""Tools and output schemas in OpenAI's dialect."""

from __future__ import annotations

import re
from typing import Any

from agent_adapter import ToolDef
from agent_adapter.models import OutputSchema
from agent_adapter.models.base import per_definition
from agent_adapter.schema import openai_schema, safe_name

Json = dict[str, Any]

_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")


def wire_name(name: str) -> str:
    """`name`, or a stable stand-in if OpenAI would refuse it."""
    return name if _NAME.fullmatch(name) else safe_name(name)


def definition(source: ToolDef | OutputSchema, *, strict: bool = True) -> Json:
    """The fields of a function or an output format; the result is shared, so leave it as it is."""
    return _convert(source, strict and source.strict)


@per_definition
def _convert(source: ToolDef | OutputSchema, strict: bool) -> Json:
    # `strict` is always sent: the two APIs have different defaults.
    if isinstance(source, OutputSchema):
        wire = openai_schema(source.json_schema, strict=strict)
        return {"name": wire_name(source.name), "schema": wire.schema, "strict": wire.strict}
    wire = openai_schema(source.parameters, strict=strict)
    return {
        "name": wire_name(source.name),
        "description": source.description,
        "parameters": wire.schema,
        "strict": wire.strict,
    }
