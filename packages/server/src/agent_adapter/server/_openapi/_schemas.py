"""Tools' JSON Schemas, as parts of an OpenAPI document."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

from pydantic import TypeAdapter

from agent_adapter import ToolSpec

Schema = dict[str, Any]
COMPONENTS = "#/components/schemas/"
_MAPS = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")
_LISTS = ("allOf", "anyOf", "oneOf", "prefixItems")
_SINGLES = (
    *("items", "additionalProperties", "not", "contains", "propertyNames", "if", "then", "else"),
    *("unevaluatedItems", "unevaluatedProperties", "contentSchema"),
)
_IN_3_0 = {
    *("title", "description", "default", "format", "type", "enum", "nullable", "example", "$ref"),
    *("multipleOf", "maximum", "minimum", "exclusiveMaximum", "exclusiveMinimum", "pattern"),
    *("maxLength", "minLength", "maxItems", "minItems", "uniqueItems", "maxProperties", "not"),
    *("minProperties", "required", "allOf", "anyOf", "oneOf", "items", "properties"),
    *("additionalProperties", "readOnly", "writeOnly", "deprecated"),
}
_NULL = {"type": "string", "nullable": True, "enum": [None]}


def result_schema(spec: ToolSpec) -> Schema:
    """What the tool's value looks like in JSON; empty if that is unknown."""
    if spec.output_schema is not None:
        return dict(spec.output_schema)
    if spec.returns is None:
        return {}
    try:
        with warnings.catch_warnings(action="ignore"):
            schema = TypeAdapter(spec.returns).json_schema(mode="serialization")
    except Exception:
        return {}
    # Media is sent beside the result, which has a placeholder for it.
    is_media = any("media_type" in s.get("required", ()) for s in _with_definitions(schema))
    return {} if is_media else schema


def _with_definitions(schema: Schema) -> list[Schema]:
    return [schema, *schema.get("$defs", {}).values()]


def mapped(schema: Any, change: Callable[[Schema], Schema]) -> Any:
    """A copy of `schema`, with `change` applied to each schema in it, the innermost first."""
    if not isinstance(schema, dict):
        return schema
    copy = dict(schema)
    for key, value in schema.items():
        if key in _MAPS:
            copy[key] = {name: mapped(inner, change) for name, inner in value.items()}
        elif key in _LISTS:
            copy[key] = [mapped(inner, change) for inner in value]
        elif key in _SINGLES:
            copy[key] = mapped(value, change)
    return change(copy)


def as_components(name: str, schema: Schema) -> dict[str, Schema]:
    """`schema` under `name`, and its definitions beside it under names that start with that."""
    places = {
        f"#/{key}/{inner.replace('~', '~0').replace('/', '~1')}": (key, inner)
        for key in ("$defs", "definitions")
        for inner in schema.get(key, ())
    }
    names = {
        place: f"{name}.{inner if inner.isascii() and inner.isidentifier() else number}"
        for number, (place, (_, inner)) in enumerate(places.items())
    }

    def moved(reference: str) -> str:
        place = "/".join(reference.split("/")[:3])
        if place in names:
            return COMPONENTS + names[place] + reference[len(place) :]
        return COMPONENTS + name + reference[1:] if reference.startswith("#") else reference

    def move(inner: Schema) -> Schema:
        for key in ("$schema", "$id", "discriminator"):
            inner.pop(key, None)
        return inner | {"$ref": moved(inner["$ref"])} if "$ref" in inner else inner

    root = mapped(schema, move)
    found = {names[place]: root[key][inner] for place, (key, inner) in places.items()}
    return found | {name: {k: v for k, v in root.items() if k not in ("$defs", "definitions")}}


def with_null_defaults(schema: Schema) -> Schema:
    """The executor reads null for an optional argument as its default, so the document says so."""
    required = schema.get("required", ())
    for name, inner in schema.get("properties", {}).items():
        if name not in required and isinstance(inner, dict) and not _allows_null(inner):
            notes = {k: inner.pop(k) for k in ("title", "description", "default") if k in inner}
            schema["properties"][name] = notes | {"anyOf": [inner, {"type": "null"}]}
    return schema


def _allows_null(schema: Schema) -> bool:
    return {"type": "null"} in schema.get("anyOf", ()) or "null" in schema.get("type", ())


def in_3_0(schema: Schema) -> Schema:
    """The nearest that OpenAPI 3.0 can say; the server still enforces the rest."""
    if "const" in schema:
        schema["enum"] = [schema["const"]]
    for exclusive, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if type(schema.get(exclusive)) in (int, float):
            schema[bound], schema[exclusive] = schema[exclusive], True
    if "prefixItems" in schema:
        rest = schema.get("items", "maxItems" not in schema)
        members = [*schema["prefixItems"], *([] if rest is False else [rest])]
        schema["items"] = {} if True in members else {"anyOf": members}
    if "patternProperties" in schema:
        schema.pop("additionalProperties", None)
    kinds = schema.get("type")
    if kinds == "null":
        return schema | _NULL
    if isinstance(kinds, list):
        del schema["type"]
        choices = [in_3_0({"type": kind}) for kind in kinds]
        schema["allOf"] = [*schema.get("allOf", ()), {"anyOf": choices}]
    if kinds == "array" and not isinstance(schema.get("items"), dict):
        schema["items"] = {}
    if "$ref" in schema and len(schema) > 1:
        schema["allOf"] = [*schema.get("allOf", ()), {"$ref": schema.pop("$ref")}]
    return {key: value for key, value in schema.items() if key in _IN_3_0 and value != []}
