"""The errors, usage and rules that OpenAI's two APIs share."""

from __future__ import annotations

import re
from collections.abc import Iterator

from agent_adapter import Usage
from agent_adapter.models import OutputSchema

from .._request import ServerRequest
from .._script import Failure, WebSearch
from ._schema_walk import FORMATS, is_object, resolve, walk
from ._wire import Json, Refused

_NAME = "[a-zA-Z0-9_-]{1,64}"
_MAX_TOOLS = 128
_NOT_STRICT = ("allOf", "not", "if", "then", "else", "dependentRequired", "dependentSchemas")
_CODES = {401: "invalid_api_key", 429: "rate_limit_exceeded"}


class OpenAIWire:
    """The part of a wire that is the same for Chat Completions and Responses."""

    call_prefix = "call_"

    def error(self, failure: Failure) -> Json:
        kind = "server_error" if failure.status >= 500 else "invalid_request_error"
        code = failure.code or _CODES.get(failure.status)
        return {"error": {"message": failure.message, "type": kind, "param": None, "code": code}}

    def bad_key(self, key: str) -> Failure:
        # The whole key, as some gateways answer: a client must not pass it on.
        return Failure(401, f"Incorrect API key provided: {key}.")


def usage_body(usage: Usage, input_name: str, output_name: str) -> Json:
    """`usage` in OpenAI's terms, in which the input count includes the cached tokens."""
    details: Json = {
        "cached_tokens": usage.cached_input_tokens,
        "cache_write_tokens": usage.cache_write_input_tokens,
    }
    if usage.cache_write_by_ttl:
        details["cache_write_tokens_details"] = {
            f"ttl_{ttl}_tokens": usage.cache_write_by_ttl.get(ttl, 0) for ttl in ("30m", "12h")
        }
    return {
        input_name: usage.total_input_tokens,
        f"{input_name}_details": details,
        output_name: usage.output_tokens,
        f"{output_name}_details": {"reasoning_tokens": usage.reasoning_tokens},
        "total_tokens": usage.total_input_tokens + usage.output_tokens,
    }


def url_citation(search: WebSearch, text: str) -> Json:
    """The annotation with which all of `text` cites the page that was found."""
    page = {"url": search.url, "title": search.title}
    return {"type": "url_citation", **page, "start_index": 0, "end_index": len(text)}


def read_tool_choice(choice: Json | str | None) -> str:
    """The mode, or the name of the forced tool."""
    if not isinstance(choice, dict):
        return choice or "auto"
    inner = choice.get("function") or choice.get("allowed_tools") or choice
    return str(inner.get("name") or inner.get("mode") or choice["type"])


def read_output_schema(output: Json | None) -> OutputSchema | None:
    """The schema of a `json_schema` output format."""
    if not output or output.get("type") != "json_schema":
        return None
    output = output.get("json_schema", output)
    schema, strict = output.get("schema") or {}, bool(output.get("strict"))
    return OutputSchema(name=output["name"], json_schema=schema, strict=strict)


def check_call_id(call_id: str, limit: int) -> None:
    """Refuse a call id of more than `limit` characters."""
    if len(call_id) > limit:
        raise Refused(
            f"Invalid call id: string too long. Expected a string with maximum length {limit}, "
            f"but got a string with length {len(call_id)} instead.",
            "string_above_max_length",
        )


def check_definitions(request: ServerRequest) -> None:
    """Refuse bad names and schemas among the tools and the output format."""
    if len(request.tools) > _MAX_TOOLS:
        message = f"Invalid 'tools': array too long. Expected at most {_MAX_TOOLS} tools."
        raise Refused(message, "array_above_max_length")
    definitions = [("function", t.name, t.parameters, t.strict) for t in request.tools]
    if output := request.output_schema:
        definitions.append(("response_format", output.name, output.json_schema, output.strict))
    for what, name, schema, strict in definitions:
        if not re.fullmatch(_NAME, name):
            raise Refused(f"Invalid {what} name {name!r}: expected '^{_NAME}$'.", "invalid_value")
        if strict and schema and (fault := next(_strict_faults(schema), None)):
            code = "invalid_function_parameters" if what == "function" else "invalid_json_schema"
            raise Refused(f"Invalid schema for {what} {name!r}: {fault}.", code)


def _strict_faults(root: Json) -> Iterator[str]:
    if root.get("type") != "object" or "anyOf" in root:
        yield "the root must have type 'object' and no 'anyOf'"
    properties = values = characters = 0
    for path, schema, depth in walk(root):
        yield from (f"in {path}, {fault}" for fault in _node_faults(root, schema, depth))
        enum = schema.get("enum", [])
        names = [*schema.get("properties", {}), *schema.get("$defs", {})]
        properties += len(schema.get("properties", {}))
        values += len(enum)
        characters += sum(len(str(word)) for word in [*names, *enum, schema.get("const", "")])
    for count, limit, what in (
        (properties, 5_000, "properties"),
        (values, 1_000, "enum values"),
        (characters, 120_000, "characters of names and values"),
    ):
        if count > limit:
            yield f"{count} {what} exceed the limit of {limit}"


def _node_faults(root: Json, schema: Json, depth: int) -> Iterator[str]:
    yield from (f"{keyword!r} is not permitted" for keyword in _NOT_STRICT if keyword in schema)
    if "format" in schema and schema["format"] not in FORMATS:
        yield f"{schema['format']!r} is not a valid format"
    if "$ref" in schema and resolve(root, schema["$ref"]) is None:
        yield "'$ref' must point into this schema"
    enum = schema.get("enum", [])
    if len(enum) > 250 and sum(len(value) for value in enum if isinstance(value, str)) > 15_000:
        yield "an enum of over 250 values may have at most 15000 characters"
    if is_object(schema):
        if depth > 10:
            yield "the nesting exceeds the limit of 10 levels"
        if schema.get("additionalProperties") is not False:
            yield "'additionalProperties' is required to be supplied and to be false"
        if set(schema.get("required", [])) != set(schema.get("properties", {})):
            yield "'required' must list exactly the keys of 'properties'"
