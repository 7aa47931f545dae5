"""Our own messages as a format."""

from __future__ import annotations

from agent_adapter import Message

from .._thinking import without_thinking
from ._base import MessageFormat


class OwnFormat(MessageFormat[Message]):
    def recognises(self, native: object, /) -> bool:
        return isinstance(native, Message)

    def read(self, native: Message, /) -> list[Message]:
        return [native]

    def write(self, message: Message, /) -> list[Message]:
        return [message]

    def with_text(self, native: Message, index: int, text: str, /) -> Message:
        if native.raw and native.raw.provider == "anthropic":  # its blocks may repeat the old text
            return native.edited(text, native.tool_calls)
        return native.model_copy(update={"content": text})

    def without_thinking(self, native: Message, /) -> Message | None:
        rest = without_thinking(native)
        is_empty = not (rest.content or rest.tool_calls or rest.parts or rest.raw or rest.pinned)
        return None if is_empty and rest is not native else rest

    def is_pinned(self, native: Message, /) -> bool:
        return False  # `Protection` reads these messages itself
