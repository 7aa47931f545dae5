"""AutoGen's model messages, for compression and conversion."""

from __future__ import annotations

import json
from base64 import b64decode
from collections.abc import Sequence

import autogen_core
from autogen_core.models import (
    AssistantMessage,
    FunctionExecutionResult,
    FunctionExecutionResultMessage,
    LLMMessage,
    SystemMessage,
    UserMessage,
)

from agent_adapter import File, Image, Message, ToolCall
from agent_adapter.context import MessageFormat

_KINDS = (SystemMessage, UserMessage, AssistantMessage, FunctionExecutionResultMessage)
_Item = str | autogen_core.Image


class AutoGenFormat(MessageFormat[LLMMessage]):
    def recognises(self, native: object, /) -> bool:
        return isinstance(native, _KINDS)

    def read(self, native: LLMMessage, /) -> list[Message]:
        if isinstance(native, FunctionExecutionResultMessage):
            return [_read_result(result) for result in native.content]
        if isinstance(native, SystemMessage):
            return [Message(role="system", content=native.content)]
        if isinstance(native, UserMessage):
            items = [native.content] if isinstance(native.content, str) else native.content
            text = "\n".join(item for item in items if isinstance(item, str))
            images = [Image(b64decode(i.to_base64()), "image/png") for i in _images(native)]
            return [Message(role="user", content=text, parts=tuple(images))]
        if isinstance(native.content, str):
            return [Message(role="assistant", content=native.content)]
        # The text that comes with calls is kept as the `thought`.
        calls = tuple(ToolCall.from_json(c.name, c.arguments, id=c.id) for c in native.content)
        return [Message(role="assistant", content=native.thought or "", tool_calls=calls)]

    def write(self, message: Message, /) -> list[LLMMessage]:
        if message.role == "tool":
            return self.write_results([message])
        if message.role == "user" and message.parts:
            items = [*filter(None, [message.content]), *map(_item, message.parts)]
            return [UserMessage(content=items, source="user")]
        text = _with_placeholders(message)
        if message.role == "system":
            return [SystemMessage(content=text)]
        if message.role == "user":
            return [UserMessage(content=text, source="user")]
        calls = [
            autogen_core.FunctionCall(call.id, json.dumps(call.arguments), call.name)
            for call in message.tool_calls
        ]
        thought = text if calls and text else None
        return [AssistantMessage(content=calls or text, thought=thought, source="assistant")]

    def write_results(self, results: Sequence[Message], /) -> list[LLMMessage]:
        content = [
            FunctionExecutionResult(
                content=_with_placeholders(result),
                name=result.name,
                call_id=result.tool_call_id,
                is_error=bool(result.error_kind),
            )
            for result in results
        ]
        return [FunctionExecutionResultMessage(content=content)]

    def with_text(self, native: LLMMessage, index: int, text: str, /) -> LLMMessage:
        if isinstance(native, FunctionExecutionResultMessage):
            results = list(native.content)
            results[index] = results[index].model_copy(update={"content": text})
            return native.model_copy(update={"content": results})
        if isinstance(native, AssistantMessage) and not isinstance(native.content, str):
            return native.model_copy(update={"thought": text})
        images = _images(native) if isinstance(native, UserMessage) else []
        return native.model_copy(update={"content": [text, *images] if images else text})


def _read_result(result: FunctionExecutionResult) -> Message:
    return Message(
        role="tool",
        content=result.content,
        name=result.name,
        tool_call_id=result.call_id,
        error_kind="tool-error" if result.is_error else "",
    )


def _images(message: UserMessage) -> list[autogen_core.Image]:
    items = [] if isinstance(message.content, str) else message.content
    return [item for item in items if not isinstance(item, str)]


def _item(part: Image | File) -> _Item:
    try:
        return autogen_core.Image.from_base64(part.base64)
    except OSError:  # not an image that Pillow reads
        return part.placeholder


def _with_placeholders(message: Message) -> str:
    notes = [part.placeholder for part in message.parts if part.placeholder not in message.content]
    return "\n".join(filter(None, [message.content, *notes]))
