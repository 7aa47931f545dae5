"""AG2's events, for compression and conversion."""

from __future__ import annotations

import json
from collections.abc import Sequence
from copy import copy
from typing import Any, TypeVar

from ag2.compact import CompactionSummary
from ag2.events import (
    BaseEvent,
    BinaryInput,
    BinaryType,
    DataInput,
    Input,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    TextInput,
    ToolCallEvent,
    ToolCallsEvent,
    ToolErrorEvent,
    ToolResult,
    ToolResultEvent,
    ToolResultsEvent,
    UrlInput,
)
from pydantic_core import to_json

from agent_adapter import File, Image, Message, ToolCall, ToolError
from agent_adapter.context import MessageFormat

SPEAKING = (ModelRequest, ModelResponse, ToolResultsEvent, CompactionSummary)
E = TypeVar("E", bound=BaseEvent)


class AG2Format(MessageFormat[BaseEvent]):
    def recognises(self, native: object, /) -> bool:
        return isinstance(native, BaseEvent)

    def read(self, native: BaseEvent, /) -> list[Message]:
        if isinstance(native, ModelRequest):
            return [_message(native.parts, role="user")]
        if isinstance(native, CompactionSummary):
            return [Message(role="user", content=native.summary)]
        if isinstance(native, ToolResultsEvent):
            return [
                _message(
                    event.result.parts,
                    role="tool",
                    name=event.name or "",
                    tool_call_id=event.parent_id,
                    error_kind="tool-error" if isinstance(event, ToolErrorEvent) else "",
                )
                for event in native.results
            ]
        if not isinstance(native, ModelResponse):
            return []
        calls = [ToolCall.from_json(c.name, c.arguments, id=c.id) for c in native.tool_calls.calls]
        return [Message(role="assistant", content=native.content or "", tool_calls=tuple(calls))]

    def write(self, message: Message, /) -> list[BaseEvent]:
        if message.role == "tool":
            return self.write_results([message])
        if message.role != "assistant":
            return [ModelRequest([TextInput(message.content), *map(_binary, message.parts)])]
        calls = [
            ToolCallEvent(call.name, id=call.id, arguments=json.dumps(call.arguments))
            for call in message.tool_calls
        ]
        text = _with_placeholders(message)
        said = ModelMessage(text) if text or not calls else None
        return [ModelResponse(said, tool_calls=ToolCallsEvent(calls))]

    def write_results(self, results: Sequence[Message], /) -> list[BaseEvent]:
        return [ToolResultsEvent([_result(message) for message in results])]

    def with_text(self, native: BaseEvent, index: int, text: str, /) -> BaseEvent:
        if isinstance(native, ModelRequest):
            return _replaced(native, parts=_retexted(native.parts, text))
        if isinstance(native, ModelResponse):
            return _replaced(native, message=ModelMessage(text, metadata=native.metadata))
        if not isinstance(native, ToolResultsEvent):
            return _replaced(native, summary=text)
        events = list(native.results)
        result = copy(events[index].result)
        result.parts = _retexted(result.parts, text)
        events[index] = _replaced(events[index], result=result)
        return _replaced(native, results=events)


def _replaced(event: E, **fields: object) -> E:
    changed = copy(event)
    for name, value in fields.items():
        setattr(changed, name, value)
    return changed


def _retexted(parts: Sequence[Input], text: str) -> list[Input]:
    return [TextInput(text), *(p for p in parts if not isinstance(p, (TextInput, DataInput)))]


def _message(items: Sequence[Input], **fields: Any) -> Message:
    texts, parts = [], []
    for item in items:
        if isinstance(item, TextInput):
            texts.append(item.content)
        elif isinstance(item, DataInput):
            texts.append(to_json(item.data, fallback=str).decode())
        elif isinstance(item, UrlInput):
            texts.append(f"[attachment: {item.url}]")
        elif isinstance(item, BinaryInput):
            kind = Image if item.kind == BinaryType.IMAGE else File
            parts.append(kind(item.data, item.media_type))
    return Message(content="\n".join(texts), parts=tuple(parts), **fields)


def _binary(part: Image | File) -> BinaryInput:
    kind = BinaryType.IMAGE if isinstance(part, Image) else BinaryType.DOCUMENT
    return BinaryInput(part.data, media_type=part.media_type, kind=kind)


def _result(message: Message) -> ToolResultEvent:
    call_id, result = message.tool_call_id, ToolResult(_with_placeholders(message))
    if message.error_kind:
        error = ToolError(message.content)
        return ToolErrorEvent(parent_id=call_id, name=message.name, result=result, error=error)
    return ToolResultEvent(parent_id=call_id, name=message.name, result=result)


def _with_placeholders(message: Message) -> str:
    notes = (part.placeholder for part in message.parts)
    return " ".join([message.content, *(n for n in notes if n not in message.content)])
