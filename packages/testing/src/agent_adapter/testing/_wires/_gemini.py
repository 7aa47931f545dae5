"""Gemini generateContent."""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from agent_adapter import Message, ToolCall, Usage
from agent_adapter.models import OutputSchema

from .._request import Api, ServerRequest
from .._script import Failure, Reply, WebSearch, pieces
from ._gemini_caches import with_cached_prefix
from ._schema_walk import walk
from ._settings import check_effort
from ._wire import Json, Part, Refused, decode_base64, frame, media, message, token, tool_def

_TOOL_NAME = "[A-Za-z_][A-Za-z0-9_.:-]{0,127}"
_PARAMETER_NAME = "[A-Za-z_][A-Za-z0-9_]{0,63}"
_MAX_TOOLS = 512
_MAX_DEPTH = 32
_NOT_OPENAPI = (
    *("$ref", "$defs", "$schema", "oneOf", "allOf", "const"),
    *("additionalProperties", "additional_properties"),
)
_SIGNS_CALLS = re.compile(r"gemini-[3-9]")
_SIGNED = b"scripted-signature-"
_PLACEHOLDER = "skip_thought_signature_validator"
_FINISH_REASONS = {"stop": "STOP", "length": "MAX_TOKENS", "content_filter": "SAFETY"}
_STATUSES = {
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    503: "UNAVAILABLE",
    504: "DEADLINE_EXCEEDED",
}


class GeminiWire:
    api: Api = "gemini"
    routes: tuple[str, ...] = (":generateContent", ":streamGenerateContent")
    call_prefix = "fc-"

    def __init__(self, caches: dict[str, Json]) -> None:
        self._caches = caches

    def read(self, request: ServerRequest) -> None:
        body = with_cached_prefix(self._caches, request.body, request.api_key)
        route = unquote(request.path.partition("?")[0])
        request.model, _, method = route.rpartition("/")[2].rpartition(":")
        request.stream = method.startswith("stream")
        system = _get(body, "systemInstruction")
        contents = [{**system, "role": "system"}] if system else []
        contents += _listed(body["contents"])
        request.messages = tuple(item for content in contents for item in _read_content(content))
        request.tools = tuple(
            tool_def(tool, _get(tool, "parametersJsonSchema") or tool.get("parameters"))
            for tool in _declarations(body)
        )
        calling = _get(_get(body, "toolConfig") or {}, "functionCallingConfig") or {}
        mode, names = str(calling.get("mode")).upper(), _get(calling, "allowedFunctionNames") or []
        forced = names[0] if len(names) == 1 else "required"
        request.tool_choice = {"ANY": forced, "NONE": "none"}.get(mode, "auto")
        config = _get(body, "generationConfig") or {}
        if schema := _get(config, "responseJsonSchema") or _get(config, "responseSchema"):
            request.output_schema = OutputSchema(name="output", json_schema=schema)

    def check(self, request: ServerRequest) -> None:
        if len(request.tools) > _MAX_TOOLS:
            raise Refused(f"At most {_MAX_TOOLS} function declarations can be specified.")
        body = with_cached_prefix(self._caches, request.body, request.api_key)
        for tool in _declarations(body):
            if fault := next(_declaration_faults(tool), None):
                raise Refused(f"Invalid function declaration {tool['name']!r}: {fault}.")
        thinking = _get(_get(body, "generationConfig") or {}, "thinkingConfig") or {}
        check_effort(request.model, "thinking_level", _get(thinking, "thinkingLevel"))
        if _get(thinking, "thinkingBudget") == 0 and "2.5-pro" in request.model:
            raise Refused("Budget 0 is invalid. This model only works in thinking mode.")
        contents = _listed(body["contents"])
        _check_calls(contents)
        _check_signatures(contents, required=bool(_SIGNS_CALLS.search(request.model)))

    def reply(self, request: ServerRequest, reply: Reply) -> Json:
        finish = "SAFETY" if reply.refusal else reply.stop_reason or _FINISH_REASONS[reply.finish]
        parts: list[Json] = []
        for call in reply.calls:
            read = ToolCall.from_json(call.name, call.text)
            if not read.malformed:
                call_id = {"id": call.id} if call.id else {}
                parts.append(
                    {"functionCall": {"name": call.name, "args": read.arguments, **call_id}}
                )
            elif finish == "STOP":
                finish = "MALFORMED_FUNCTION_CALL"
        texts: list[Json] = [{"text": reply.text}] if reply.text or not parts else []
        if reply.reasoning is not None or _SIGNS_CALLS.search(request.model):
            signature = base64.b64encode(_SIGNED + token().encode()).decode()
            (parts or texts)[0]["thoughtSignature"] = signature
        thoughts = [{"text": reply.reasoning, "thought": True}] if reply.reasoning else []
        content = {"role": "model", "parts": thoughts + texts + parts}
        candidate = {"index": 0, "content": content, "finishReason": finish}
        if reply.search is not None:
            candidate["groundingMetadata"] = _grounding(reply.search, reply.text)
        return {
            "candidates": [candidate],
            "usageMetadata": _usage(reply.usage),
            "modelVersion": request.model,
            "responseId": token(),
        }

    def frames(self, request: ServerRequest, reply: Reply, whole: Json) -> Iterator[str]:
        (candidate,) = whole["candidates"]
        parts = candidate["content"]["parts"]
        chunks: list[list[Json]] = []
        for part in (part for part in parts if "text" in part):
            *early, last = pieces(part["text"]) or [""]
            thought = {"thought": True} if part.get("thought") else {}
            chunks += [[{"text": piece, **thought}] for piece in early]
            chunks.append([{**part, "text": last}])
        # In one chunk: Google's SDK stores a turn per chunk, and only the first call is signed.
        if calls := [part for part in parts if "functionCall" in part]:
            chunks.append(calls)
        so_far = {"promptTokenCount": reply.usage.total_input_tokens}
        for chunk in chunks[:-1]:
            piece = {"index": 0, "content": {"role": "model", "parts": chunk}}
            yield frame({**whole, "candidates": [piece], "usageMetadata": so_far})
        final = {**candidate, "content": {"role": "model", "parts": chunks[-1]}}
        yield frame({**whole, "candidates": [final]})

    def error(self, failure: Failure) -> Json:
        other = "INTERNAL" if failure.status >= 500 else "INVALID_ARGUMENT"
        status = failure.code or _STATUSES.get(failure.status, other)
        error: Json = {"code": failure.status, "message": failure.message, "status": status}
        if failure.retry_after is not None:
            kind = "type.googleapis.com/google.rpc.RetryInfo"
            error["details"] = [{"@type": kind, "retryDelay": f"{failure.retry_after:g}s"}]
        return {"error": error}

    def error_frame(self, failure: Failure) -> str:
        return frame(self.error(failure))

    def bad_key(self, key: str) -> Failure:
        return Failure(400, f"API key not valid: {key}. Please pass a valid API key.")


def _get(source: Json, camel: str) -> Any:
    """A field by its camel-case name; the provider takes snake case too."""
    return source.get(camel, source.get(re.sub("([A-Z])", r"_\1", camel).lower()))


def _listed(value: Json | list[Json] | None) -> list[Json]:
    return [value] if isinstance(value, dict) else value or []


def _declarations(body: Json) -> list[Json]:
    tools = _listed(body.get("tools"))
    return [item for tool in tools for item in _listed(_get(tool, "functionDeclarations"))]


def _fields(content: Json, name: str) -> list[Json]:
    return [field for part in _listed(content.get("parts")) if (field := _get(part, name))]


def _read_content(content: Json) -> Iterator[Message]:
    for result in _fields(content, "functionResponse"):
        value = result["response"]
        if not isinstance(value, dict):
            raise Refused("Invalid value at 'function_response.response': expected an object.")
        output = value["output"] if value.keys() == {"output"} else value
        text = output if isinstance(output, str) else json.dumps(output, ensure_ascii=False)
        yield message(
            "tool",
            [text, *map(_read_part, _listed(result.get("parts")))],
            tool_call_id=result.get("id") or "",
            name=result["name"],
            error_kind="error" if "error" in value else "",
        )
    calls = [
        ToolCall(name=call["name"], arguments=call.get("args") or {}, id=call.get("id") or "")
        for call in _fields(content, "functionCall")
    ]
    if rest := [p for p in _listed(content.get("parts")) if not _get(p, "functionResponse")]:
        role = {"model": "assistant", "system": "system"}.get(content.get("role", ""), "user")
        yield message(role, map(_read_part, rest), tool_calls=calls)


def _read_part(part: Json) -> Part:
    if blob := _get(part, "inlineData"):
        return media(blob["data"], _get(blob, "mimeType"), _get(blob, "displayName") or "")
    return "" if part.get("thought") else str(part.get("text") or "")


def _declaration_faults(tool: Json) -> Iterator[str]:
    openapi, json_schema = tool.get("parameters"), _get(tool, "parametersJsonSchema")
    if not re.fullmatch(_TOOL_NAME, tool["name"]):
        yield f"the name must match '^{_TOOL_NAME}$'"
    if openapi and json_schema:
        yield "parameters and parametersJsonSchema exclude each other"
    if json_schema and str(json_schema.get("type")).lower() != "object":
        yield "parametersJsonSchema must describe an object"
    if any(depth > _MAX_DEPTH for _, _, depth in walk(openapi or json_schema)):
        yield f"the schema is nested more than {_MAX_DEPTH} deep"
    for name in (openapi or {}).get("properties") or {}:
        if not re.fullmatch(_PARAMETER_NAME, name):
            yield f"parameter {name!r} must match '^{_PARAMETER_NAME}$'"
    for path, schema, _ in walk(openapi):
        yield from (f"unknown name {key!r} at {path}" for key in _NOT_OPENAPI if key in schema)
        if isinstance(schema.get("type"), list):
            yield f"'type' at {path} cannot be a list"
        if str(schema.get("type")).lower() == "array" and "items" not in schema:
            yield f"'items' is missing at {path}"
        if not all(isinstance(value, str) for value in schema.get("enum") or []):
            yield f"'enum' at {path} takes only strings"
        if _get(schema, "anyOf") and len(schema) > 1:
            yield f"'anyOf' at {path} must be the only field set"


def _check_calls(contents: list[Json]) -> None:
    waiting, answering = 0, False
    for content in [*contents, {}]:
        calls, results = _fields(content, "functionCall"), _fields(content, "functionResponse")
        if len(results) > waiting:
            raise Refused("A function response turn must come right after a function call turn.")
        if waiting and not results and (answering or content.get("role") != "model"):
            raise Refused(
                "The number of function response parts must equal the number of function call "
                "parts of the function call turn."
            )
        waiting += len(calls) - len(results)
        answering = bool(results)


def _check_signatures(contents: list[Json], *, required: bool) -> None:
    unsigned = ""
    for content in contents:
        parts = _listed(content.get("parts"))
        for signature in filter(None, (_get(part, "thoughtSignature") for part in parts)):
            known = (_SIGNED, _PLACEHOLDER.encode(), decode_base64(_PLACEHOLDER))
            if not decode_base64(signature).startswith(known):
                raise Refused("Corrupted thought signature.")
        first = next((part for part in parts if _get(part, "functionCall")), None)
        if first and not _get(first, "thoughtSignature"):
            unsigned = _get(first, "functionCall")["name"]
        elif content.get("role") != "model" and not _fields(content, "functionResponse"):
            unsigned = ""  # only the turn since the user last spoke is checked
    if required and unsigned:
        raise Refused(f"Function call {unsigned!r} is missing a thought_signature.")


def _grounding(search: WebSearch, text: str) -> Json:
    # It counts bytes, and leaves out a `startIndex` of 0.
    segment = {"endIndex": len(text.encode(errors="replace")), "text": text}
    return {
        "webSearchQueries": [search.query],
        "groundingChunks": [{"web": {"uri": search.url, "title": search.title}}],
        "groundingSupports": [{"segment": segment, "groundingChunkIndices": [0]}],
    }


def _usage(usage: Usage) -> Json:
    counts = {
        "promptTokenCount": usage.total_input_tokens,
        "cachedContentTokenCount": usage.cached_input_tokens,
        "candidatesTokenCount": usage.output_tokens - usage.reasoning_tokens,
        "thoughtsTokenCount": usage.reasoning_tokens,
        "totalTokenCount": usage.total_input_tokens + usage.output_tokens,
    }
    return {name: count for name, count in counts.items() if count}
