"""The JSON Schema of an argument model."""

from __future__ import annotations

import json
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import PydanticSerializationError

from agent_adapter.schema._walk import nodes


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
