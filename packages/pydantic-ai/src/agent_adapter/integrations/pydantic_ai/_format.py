"""Pydantic AI's messages, for compression and conversion."""

from __future__ import annotations

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any

from pydantic_ai.messages import (
    BinaryContent,
    FilePart,
    FileUrl,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    SystemPromptPart,
    TextContent,
    TextPart,
    ThinkingPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)

from agent_adapter import File, Image, Message, ToolCall
from agent_adapter.context import MessageFormat

_SPEAKING = ("system-prompt", "user-prompt", "tool-return", "retry-prompt")
# Pydantic AI rebuilds an agent's instructions, tools and settings from these kinds of part.
_STATE = ("compaction", "-delta", "-baseline")


class PydanticAIFormat(MessageFormat[ModelMessage]):
    def recognises(self, native: object, /) -> bool:
        return isinstance(native, ModelRequest | ModelResponse)

    def read(self, native: ModelMessage, /) -> list[Message]:
        if isinstance(native, ModelRequest):
            return [_request_part(native.parts[place]) for place in _speaking(native)]
        items = [part.content for part in native.parts if isinstance(part, TextPart | FilePart)]
        calls = [
            ToolCall.from_json(part.tool_name, part.args_as_json_str(), id=part.tool_call_id)
            for part in native.parts
            if isinstance(part, ToolCallPart)
        ]
        return [_message(items, role="assistant", tool_calls=calls)]

    def write(self, message: Message, /) -> list[ModelMessage]:
        if message.role == "tool":
            return self.write_results([message])
        if message.role == "system":
            return [ModelRequest([SystemPromptPart(message.content)])]
        if message.role == "user":
            return [ModelRequest([UserPromptPart(_content(message.content, _media(message)))])]
        calls = [ToolCallPart(c.name, deepcopy(c.arguments), c.id) for c in message.tool_calls]
        said = [TextPart(message.content)] if message.content or not calls else []
        return [ModelResponse([*said, *map(FilePart, _media(message)), *calls])]

    def write_results(self, results: Sequence[Message], /) -> list[ModelMessage]:
        parts = [
            ToolReturnPart(r.name, _content(r.content, _media(r)), r.tool_call_id) for r in results
        ]
        return [ModelRequest(parts)]

    def with_text(self, native: ModelMessage, index: int, text: str, /) -> ModelMessage:
        parts: list[Any] = list(native.parts)
        if isinstance(native, ModelResponse):
            first = next((n for n, part in enumerate(parts) if isinstance(part, TextPart)), 0)
            parts = [part for part in parts if not isinstance(part, TextPart)]
            parts.insert(first, TextPart(text))
            return replace(native, parts=parts)
        part = parts[place := _speaking(native)[index]]
        kept: Sequence[Any] = part.files if isinstance(part, ToolReturnPart) else []
        if isinstance(part, UserPromptPart) and not isinstance(part.content, str):
            kept = [item for item in part.content if not isinstance(item, str | TextContent)]
        parts[place] = replace(part, content=_content(text, kept))
        return replace(native, parts=parts)

    def without_thinking(self, native: ModelMessage, /) -> ModelMessage | None:
        if isinstance(native, ModelRequest):
            return native
        kept = [part for part in native.parts if not _is_anthropic_thinking(part)]
        if len(kept) == len(native.parts):
            return native
        return replace(native, parts=kept) if kept else None

    def is_pinned(self, native: ModelMessage, /) -> bool:
        holds_state = any(part.part_kind.endswith(_STATE) for part in native.parts)
        return holds_state or super().is_pinned(native)


def _is_anthropic_thinking(part: object) -> bool:
    return isinstance(part, ThinkingPart) and part.provider_name in ("anthropic", "bedrock")


def _speaking(request: ModelRequest) -> list[int]:
    return [place for place, part in enumerate(request.parts) if part.part_kind in _SPEAKING]


def _request_part(part: Any) -> Message:
    if part.part_kind in ("system-prompt", "user-prompt"):
        items = [part.content] if isinstance(part.content, str) else part.content
        return _message(items, role=part.part_kind.removesuffix("-prompt"))
    if part.part_kind == "tool-return":
        items = [part.model_response_str(wrap_if_error=False), *part.files]
        has_failed = part.outcome != "success"
    else:
        items, has_failed = [part.model_response()], True
    if part.tool_name is None:
        return _message(items, role="user")
    return _message(
        items,
        role="tool",
        name=part.tool_name,
        tool_call_id=part.tool_call_id,
        error_kind="tool-error" if has_failed else "",
    )


def _message(items: Sequence[object], **fields: Any) -> Message:
    texts, parts = [], []
    for item in items:
        if isinstance(item, str | TextContent):
            texts.append(item if isinstance(item, str) else item.content)
        elif isinstance(item, FileUrl):
            texts.append(f"[attachment: {item.url}]")
        elif isinstance(item, BinaryContent):
            parts.append((Image if item.is_image else File)(item.data, item.media_type))
    return Message(content="\n".join(filter(None, texts)), parts=tuple(parts), **fields)


def _media(message: Message) -> list[BinaryContent]:
    return [BinaryContent(part.data, media_type=part.media_type) for part in message.parts]


def _content(text: str, media: Sequence[Any]) -> Any:
    return [*filter(None, [text]), *media] if media else text
