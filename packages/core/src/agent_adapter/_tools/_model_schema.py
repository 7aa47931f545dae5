"""The JSON Schema of an argument model."""

from __future__ import annotations

import json
import math
from typing import Any

from pydantic import BaseModel
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import PydanticSerializationError

from agent_adapter.schema._walk import nodes

from ._fields import Arguments, visible_name

_TYPE_NAMES: dict[Any, str] = {str: "string", int: "integer", float: "number", bool: "boolean"}


class _Generator(GenerateJsonSchema):
    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}  # noqa: RUF012

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def encode_default(self, dft: Any) -> Any:
        try:
            if hasattr(dft, "get_secret_value"):
                raise ValueError("a secret is not shown, even masked")
            encoded = super().encode_default(dft)
            json.dumps(dft if isinstance(dft, float) else encoded, allow_nan=False)
        except ValueError as error:
            raise PydanticSerializationError("this default is left out") from error
        # A set's order differs between processes, and that would defeat prompt caches.
        return sorted(encoded, key=json.dumps) if isinstance(dft, set | frozenset) else encoded


def model_schema(model: type[BaseModel]) -> dict[str, Any]:
    """The schema without titles, and closed wherever the model would ignore a misspelt key."""
    if model.__base__ is Arguments and all(map(_is_bare_scalar, model.model_fields.values())):
        return _scalars_schema(model)
    schema = model.model_json_schema(schema_generator=_Generator)
    if "$ref" in schema:  # a model that refers to itself
        name = schema.pop("$ref").rpartition("/")[2]
        schema |= json.loads(json.dumps(schema["$defs"][name]))
    schema.pop("description", None)
    for _, node in nodes(schema):
        node.pop("title", None)
        if "properties" in node:
            node.setdefault("additionalProperties", False)
    return schema


def _is_bare_scalar(field: FieldInfo) -> bool:
    default = None if field.is_required() else field.default
    return (
        type(field.annotation) is type
        and field.annotation in _TYPE_NAMES
        and not (field.metadata or field.examples or field.json_schema_extra or field.deprecated)
        and (default is None or type(default) in _TYPE_NAMES)
        and not (type(default) is float and not math.isfinite(default))
    )


def _scalars_schema(model: type[BaseModel]) -> dict[str, Any]:
    """What pydantic would generate, at a small part of the cost of defining a tool."""
    properties: dict[str, Any] = {}
    required = []
    for name, field in model.model_fields.items():
        visible = visible_name(name, field)
        properties[visible] = schema = {}
        if field.is_required():
            required.append(visible)
        else:
            schema["default"] = field.default
        if field.description is not None:
            schema["description"] = field.description
        schema["type"] = _TYPE_NAMES[field.annotation]
    listed = {"required": required} if required else {}
    return {"additionalProperties": False, "properties": properties, **listed, "type": "object"}
