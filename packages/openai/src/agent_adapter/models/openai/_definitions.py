"""Tools and output schemas in OpenAI's dialect."""

from __future__ import annotations

import re
import weakref
from typing import Any

from agent_adapter import ToolDef
from agent_adapter.models import OutputSchema
from agent_adapter.schema import openai_schema, safe_name

Json = dict[str, Any]

_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")
# By identity, as a schema is not hashable; an entry lives as long as its definition.
_converted: dict[tuple[int, bool], Json] = {}


def wire_name(name: str) -> str:
    """`name`, or a stable stand-in if OpenAI would refuse it."""
    return name if _NAME.fullmatch(name) else safe_name(name)


def definition(source: ToolDef | OutputSchema, *, strict: bool = True) -> Json:
    """The fields of a function or an output format; the result is shared, so leave it as it is."""
    key = (id(source), strict)
    if (known := _converted.get(key)) is None:
        known = _converted[key] = _convert(source, strict and source.strict)
        weakref.finalize(source, _converted.pop, key, None)
    return known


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
