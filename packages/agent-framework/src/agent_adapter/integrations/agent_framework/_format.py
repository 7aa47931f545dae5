"""Agent Framework's messages, for compression and conversion."""

from __future__ import annotations

import base64
import json
from collections.abc import Sequence
from copy import copy

from agent_framework import Content
from agent_framework import Message as Native

from agent_adapter import File, Image, Message, ToolCall
from agent_adapter.context import MessageFormat


class AgentFrameworkFormat(MessageFormat[Native]):
    def recognises(self, native: object, /) -> bool:
        return isinstance(native, Native)

    def read(self, native: Native, /) -> list[Message]:
        results = [_result(c) for c in native.contents if c.type == "function_result"]
        if results and len(results) == len(native.contents):
            return results
        role = {"developer": "system", "tool": "user"}.get(native.role, native.role)
        calls = [_call(c) for c in native.contents if c.type == "function_call"]
        return [*results, _message(native.contents, role=role, tool_calls=calls)]

    def write(self, message: Message, /) -> list[Native]:
        if message.role == "tool":
            return self.write_results([message])
        calls = [
            Content.from_function_call(call.id, call.name, arguments=json.dumps(call.arguments))
            for call in message.tool_calls
        ]
        return [Native(message.role, [*_contents(message), *calls])]

    def write_results(self, results: Sequence[Message], /) -> list[Native]:
        made = [Content.from_function_result(r.tool_call_id, result=_contents(r)) for r in results]
        return [Native("tool", made)]

    def with_text(self, native: Native, index: int, text: str, /) -> Native:
        contents = list(native.contents)
        places = [n for n, content in enumerate(contents) if content.type == "function_result"]
        if index == len(places):
            return _with_contents(native, _retexted(contents, text))
        result = contents[places[index]] = copy(contents[places[index]])
        result.result, result.items = text, _retexted(result.items or [], text)
        return _with_contents(native, contents)

    def without_thinking(self, native: Native, /) -> Native | None:
        # OpenAI's reasoning has an id, and has to stay with its calls.
        kept = [
            content
            for content in native.contents
            if content.type != "text_reasoning" or content.id or not _is_signed(native)
        ]
        if len(kept) == len(native.contents):
            return native
        return _with_contents(native, kept) if kept else None


def _is_signed(native: Native) -> bool:
    return any(c.type == "text_reasoning" and c.protected_data for c in native.contents)


def _with_contents(native: Native, contents: list[Content]) -> Native:
    changed = copy(native)
    changed.contents = contents
    return changed


def _retexted(contents: Sequence[Content], text: str) -> list[Content]:
    rest = [content for content in contents if content.type != "text"]
    first = next((n for n, content in enumerate(contents) if content.type == "text"), 0)
    return [*rest[:first], Content.from_text(text), *rest[first:]]


def _call(content: Content) -> ToolCall:
    name, id, arguments = content.name or "", content.call_id or "", content.arguments
    if isinstance(arguments, str):
        return ToolCall.from_json(name, arguments, id=id)
    return ToolCall(name=name, arguments=dict(arguments or {}), id=id)


def _result(content: Content) -> Message:
    items = content.items or [Content.from_text(str(content.result or ""))]
    kind = "tool-error" if content.exception else ""
    return _message(items, role="tool", tool_call_id=content.call_id or "", error_kind=kind)


def _message(contents: Sequence[Content], **fields: object) -> Message:
    texts, parts = [], []
    for content in contents:
        if content.type == "text" and content.text:
            texts.append(content.text)
        elif content.type == "uri":
            texts.append(f"[attachment: {content.uri}]")
        elif content.type == "data" and content.uri and content.media_type:
            kind = Image if content.media_type.startswith("image/") else File
            parts.append(kind(base64.b64decode(content.uri.partition(",")[2]), content.media_type))
    return Message.model_validate({"content": "\n".join(texts), "parts": parts, **fields})


def _contents(message: Message) -> list[Content]:
    has_text = message.content or not (message.tool_calls or message.parts)
    media = [Content.from_data(part.data, part.media_type) for part in message.parts]
    return [Content.from_text(message.content), *media] if has_text else media
