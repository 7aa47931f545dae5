"""The tool and output schemas that Anthropic refuses."""

from __future__ import annotations

import re
from collections.abc import Iterator

from .._request import ServerRequest
from ._schema_walk import FORMATS, is_object, is_recursive, resolve, walk
from ._wire import Json, Refused

_TOOL_NAME = "[a-zA-Z0-9_-]{1,128}"
_PARAMETER_NAME = "[a-zA-Z0-9_.-]{1,64}"
_COMBINATORS = {"oneOf", "anyOf", "allOf"}
_NOT_STRICT = (
    *("oneOf", "not", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("minLength", "maxLength", "maxItems", "uniqueItems", "contains", "prefixItems"),
)
_BACKTRACKING = re.compile(r"\\[1-9bB]|\(\?<?[=!]")


def check_definitions(request: ServerRequest) -> None:
    """Refuse bad names and schemas among the tools and the output format."""
    for tool in request.tools:
        if not re.fullmatch(_TOOL_NAME, tool.name):
            raise Refused(f"tools: name {tool.name!r} should match pattern '^{_TOOL_NAME}$'")
        if fault := next(_root_faults(tool.parameters), None):
            raise Refused(f"tools.{tool.name}.input_schema: {fault}")
    if len({tool.name for tool in request.tools}) < len(request.tools):
        raise Refused("tools: Tool names must be unique.")
    strict = {f"tools.{tool.name}": tool.parameters for tool in request.tools if tool.strict}
    _check_limit(len(strict), 20, "strict tools")
    if request.output_schema:
        strict["output_config.format"] = request.output_schema.json_schema
    optional = unions = 0
    for where, root in strict.items():
        for path, schema, _ in walk(root):
            if fault := next(_strict_faults(root, schema), None):
                raise Refused(f"{where}: in {path}, {fault}")
            for name, child in schema.get("properties", {}).items():
                optional += name not in schema.get("required", [])
                unions += isinstance(child, dict) and _is_union(child)
        if is_recursive(root):
            raise Refused(f"{where}: recursive schemas are not supported")
    _check_limit(optional, 24, "optional parameters")
    _check_limit(unions, 16, "parameters with union types")


def _check_limit(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise Refused(f"Too many {what} in strict schemas ({count}); the limit is {limit}.")


def _is_union(schema: Json) -> bool:
    return "anyOf" in schema or isinstance(schema.get("type"), list)


def _root_faults(schema: Json) -> Iterator[str]:
    if schema.get("type") != "object":
        yield "type should be 'object'"
    if _COMBINATORS & schema.keys():
        yield "oneOf, allOf and anyOf are not supported at the top level"
    for name in schema.get("properties") or {}:
        if not re.fullmatch(_PARAMETER_NAME, name):
            yield f"property key {name!r} should match pattern '^{_PARAMETER_NAME}$'"


def _strict_faults(root: Json, schema: Json) -> Iterator[str]:
    yield from (f"{keyword!r} is not supported" for keyword in _NOT_STRICT if keyword in schema)
    if is_object(schema) and schema.get("additionalProperties") is not False:
        yield "'additionalProperties' must be explicitly set to false"
    if "anyOf" in schema and {"type", "properties"} & schema.keys():
        yield "'anyOf' is not supported beside 'type' or 'properties'"
    members = schema.get("allOf", [])
    if len(members) > 1 and any({"$ref", *_COMBINATORS} & member.keys() for member in members):
        yield "an 'allOf' of several members may hold no reference or combinator"
    if schema.get("minItems", 0) > 1:
        yield "'minItems' values other than 0 or 1 are not supported"
    if schema.get("format", "uri") not in {*FORMATS, "uri"}:
        yield f"format {schema['format']!r} is not supported"
    if any(isinstance(v, dict | list) for v in [*schema.get("enum", []), schema.get("const")]):
        yield "'enum' and 'const' take only scalars"
    if _BACKTRACKING.search(schema.get("pattern", "").replace("\\\\", "")):
        yield "'pattern' may have no backreference, lookaround or word boundary"
    if "$ref" in schema and resolve(root, schema["$ref"]) is None:
        yield "'$ref' must point into this schema"
