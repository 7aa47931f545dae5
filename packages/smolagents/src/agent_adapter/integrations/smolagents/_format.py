"""smolagents' messages, which hold calls and results as text, for compression and conversion."""

from __future__ import annotations

import ast
import io
import re
from dataclasses import replace
from typing import Any

import PIL.Image
from smolagents import ChatMessage, MessageRole  # type: ignore[import-untyped]

from agent_adapter import Image, Message, ToolCall
from agent_adapter.context import MessageFormat, carries_approval_state

_CALLS = "Calling tools:\n"
_RESULT = re.compile(r"(?:Call id: (.*)\n)?(?:Observation:\n)?")


class SmolagentsFormat(MessageFormat[Any]):
    def recognises(self, native: object, /) -> bool:
        return isinstance(native, ChatMessage)

    def read(self, native: Any, /) -> list[Message]:
        role, text = MessageRole(native.role), _text(native)
        if role is MessageRole.TOOL_RESPONSE:
            head = _head(text)
            return [Message(role="tool", content=text[head.end() :], tool_call_id=head[1] or "")]
        if role is MessageRole.TOOL_CALL:
            calls = _written_calls(text)
            return [Message(role="assistant", content="" if calls else text, tool_calls=calls)]
        own = (_call(c.function.name, c.function.arguments, c.id) for c in native.tool_calls or ())
        images = (block["image"] for block in _blocks(native) if block["type"] == "image")
        parts = tuple(_png(image) for image in images if isinstance(image, PIL.Image.Image))
        return [Message(role=role.value, content=text, tool_calls=tuple(own), parts=parts)]

    def write(self, message: Message, /) -> list[Any]:
        if message.role == "tool":
            text = f"Call id: {message.tool_call_id}\nObservation:\n{message.content}"
            return [_saying(MessageRole.TOOL_RESPONSE, text)]
        files = [part.placeholder for part in message.parts if not isinstance(part, Image)]
        said = _saying(MessageRole(message.role), "\n".join([message.content, *files]))
        said.content += (
            {"type": "image", "image": PIL.Image.open(io.BytesIO(part.data))}
            for part in message.parts
            if isinstance(part, Image)
        )
        if not message.tool_calls:
            return [said]
        calls = [
            {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": c.arguments}}
            for c in message.tool_calls
        ]
        calling = _saying(MessageRole.TOOL_CALL, f"{_CALLS}{calls}")
        return [said, calling] if message.content or message.parts else [calling]

    def with_text(self, native: Any, index: int, text: str, /) -> Any:
        if native.role == MessageRole.TOOL_RESPONSE:
            text = _head(_text(native))[0] + text
        elif native.role == MessageRole.TOOL_CALL and _written_calls(_text(native)):
            return native
        others = [block for block in _blocks(native) if block["type"] != "text"]
        return replace(native, content=[{"type": "text", "text": text}, *others])

    def continues(self, previous: Any, native: Any, /) -> bool:
        if previous.role == MessageRole.ASSISTANT:
            return bool(native.role == MessageRole.TOOL_CALL)
        # A step's images come between its calls and their result.
        is_pictures = native.role == MessageRole.USER and not _text(native)
        return bool(previous.role == MessageRole.TOOL_CALL and is_pictures)

    def is_pinned(self, native: Any, /) -> bool:
        # One observation has the results of all parallel calls, and any of them may be a denial.
        lines = _text(native).splitlines() if native.role == MessageRole.TOOL_RESPONSE else []
        starts = (line[line.find('{"error"') :] for line in lines if '{"error"' in line)
        return any(carries_approval_state(Message(role="tool", content=s)) for s in starts)


def _blocks(native: Any) -> list[dict[str, Any]]:
    content = native.content or []
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _text(native: Any) -> str:
    return "\n".join(block["text"] for block in _blocks(native) if block["type"] == "text")


def _head(text: str) -> re.Match[str]:
    head = _RESULT.match(text)
    assert head is not None  # every part of it is optional
    return head


def _saying(role: Any, text: str) -> Any:
    return ChatMessage(role, [{"type": "text", "text": text}])


def _png(image: PIL.Image.Image) -> Image:
    buffer = io.BytesIO()
    image.convert("RGBA").save(buffer, "PNG")
    return Image(buffer.getvalue(), "image/png")


def _written_calls(text: str) -> tuple[ToolCall, ...]:
    try:
        calls = ast.literal_eval(text.removeprefix(_CALLS))
        return tuple(
            _call(c["function"]["name"], c["function"]["arguments"], c["id"]) for c in calls
        )
    except (ValueError, SyntaxError, TypeError, KeyError, RecursionError):
        return ()


def _call(name: str, arguments: Any, call_id: str) -> ToolCall:
    if isinstance(arguments, dict):
        return ToolCall(name=name, arguments=arguments, id=call_id)
    call = ToolCall.from_json(name, str(arguments or ""), id=call_id)
    # A `CodeAgent`'s argument is its code.
    return (
        ToolCall(name=name, arguments={"input": arguments}, id=call_id) if call.malformed else call
    )
