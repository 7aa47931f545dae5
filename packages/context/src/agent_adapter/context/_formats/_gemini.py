"""Gemini's contents, with the SDK's field names or the REST API's."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any

from pydantic.alias_generators import to_camel

from agent_adapter import File, Image, Message

from .._tokens import json_text
from . import _fields as f
from ._base import MessageFormat

# What Gemini accepts on a call that it did not make.
_UNSIGNED = "skip_thought_signature_validator"
_ROLES = {None: "user", "user": "user", "model": "assistant", "system": "system", "tool": "user"}
_CAMEL = {
    name: to_camel(name)
    for name in (
        *("function_call", "function_response", "thought_signature"),
        *("inline_data", "mime_type", "file_data", "file_uri"),
    )
}


class GeminiFormat(MessageFormat[Any]):
    def recognises(self, native: object, /) -> bool:
        if not f.is_from(native, "google.genai.") or f.get(native, "role") not in _ROLES:
            return False
        return "parts" in (native if isinstance(native, Mapping) else vars(native))

    def read(self, native: Any, /) -> list[Message]:
        parts = f.blocks(f.get(native, "parts"))
        results = [_result(r) for part in parts if (r := _get(part, "function_response"))]
        if results and len(results) == len(parts):
            return results
        calls = [
            f.call(f.get(call, "name"), f.get(call, "args"), f.get(call, "id"))
            for part in parts
            if (call := _get(part, "function_call"))
        ]
        return [*results, f.message(_ROLES[f.get(native, "role")], parts, _piece, tool_calls=calls)]

    def write(self, message: Message, /) -> list[Any]:
        if message.role == "tool":
            return self.write_results([message])
        calls: list[f.Json] = [
            {"function_call": {"id": call.id, "name": call.name, "args": deepcopy(call.arguments)}}
            for call in message.tool_calls
        ]
        if calls:
            calls[0]["thought_signature"] = _UNSIGNED
        has_text = message.content or not (calls or message.parts)
        said = [{"text": message.content}] if has_text else []
        role = "model" if message.role == "assistant" else message.role
        return [{"role": role, "parts": [*said, *map(_inline, message.parts), *calls]}]

    def write_results(self, results: Sequence[Message], /) -> list[Any]:
        parts = []
        for result in results:
            body = {"error" if result.error_kind else "output": result.content}
            response: f.Json = {"id": result.tool_call_id, "name": result.name, "response": body}
            if result.parts:
                response["parts"] = list(map(_inline, result.parts))
            parts.append({"function_response": response})
        return [{"role": "user", "parts": parts}]

    def with_text(self, native: Any, index: int, text: str, /) -> Any:
        parts = f.blocks(f.get(native, "parts"))
        places = [n for n, part in enumerate(parts) if _get(part, "function_response")]
        if index == len(places):
            return f.replaced(native, parts=_retexted(parts, text))
        part = parts[places[index]]
        name = "function_response" if f.get(part, "function_response") else "functionResponse"
        response = f.get(part, name)
        key = "error" if "error" in (f.get(response, "response") or ()) else "output"
        response = f.replaced(response, response={key: text})
        parts[places[index]] = f.replaced(part, **{name: response})
        return f.replaced(native, parts=parts)


def _get(item: Any, name: str) -> Any:
    return f.get(item, name) or f.get(item, _CAMEL[name])


def _is_text(part: Any) -> bool:
    return isinstance(part, str) or (f.get(part, "text") is not None and not f.get(part, "thought"))


def _retexted(parts: list[Any], text: str) -> list[Any]:
    """The first text part takes the text, and a later one stays only for its signature."""
    kept = []
    for part in parts:
        if not _is_text(part):
            kept.append(part)
        elif text or _get(part, "thought_signature"):
            kept.append(text if isinstance(part, str) else f.replaced(part, text=text))
            text = ""
    if text:
        kind = dict if not parts or isinstance(parts[0], Mapping) else type(parts[0])
        kept.insert(0, kind(text=text))
    return kept


def _result(response: Any) -> Message:
    body = f.get(response, "response") or {}
    key = next(iter(body), None) if len(body) == 1 else None
    is_text = key in ("output", "result", "error") and isinstance(body[key], str)
    return f.message(
        "tool",
        [body[key] if is_text else json_text(body), *(f.get(response, "parts") or ())],
        _piece,
        tool_call_id=f.get(response, "id") or "",
        name=f.get(response, "name") or "",
        error_kind="tool-error" if body.get("error") else "",
    )


def _piece(part: Any) -> f.Piece:
    if isinstance(part, str):
        return part
    if inline := _get(part, "inline_data"):
        return f.media(f.get(inline, "data"), _get(inline, "mime_type"))
    if file := _get(part, "file_data"):
        return f.linked(_get(file, "file_uri"))
    return f.get(part, "text") if _is_text(part) else ""


def _inline(part: Image | File) -> f.Json:
    return {"inline_data": {"mime_type": part.media_type, "data": part.base64}}
