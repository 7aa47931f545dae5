"""Counting tokens."""

from __future__ import annotations

import math
import weakref
from collections.abc import Callable, Sequence
from numbers import Integral

from pydantic_core import to_json

from agent_adapter import File, Image, Message
from agent_adapter.errors import ConfigError

from ._text_size import CHARS_PER_TOKEN, text_size

TokenCounter = Callable[[list[Message]], int]

_PER_MESSAGE = 4
_PER_IMAGE = 1000
_DOCUMENT_BYTES_PER_TOKEN = 50


def estimate_tokens(messages: Sequence[Message]) -> int:
    """A token for four characters of English, four a message, and 1,000 an image.

    Code, numbers and other scripts count by their kinds of characters.

    Args:
        messages: The conversation.
    """
    return sum(map(_estimate, messages))


def _estimate(message: Message) -> int:
    chars = text_size(message.content)
    for call in message.tool_calls:
        chars += len(call.name) + text_size(json_text(call.arguments))
    media = sum(map(_of_part, message.parts)) if message.parts else 0
    return _PER_MESSAGE + math.ceil(chars / CHARS_PER_TOKEN) + media


def _of_part(part: Image | File) -> int:
    if part.media_type.startswith("image/"):
        return _PER_IMAGE
    if part.media_type.startswith(("text/", "application/json")):
        return text_size(part.data.decode(errors="replace")) // CHARS_PER_TOKEN
    return max(_PER_IMAGE, len(part.data) // _DOCUMENT_BYTES_PER_TOKEN)


def json_text(value: object) -> str:
    """`value` as JSON, or as Python writes it where JSON cannot."""
    try:
        return to_json(value, fallback=str, bytes_mode="base64").decode()
    except ValueError:
        return ascii(value)


class TokenMeter:
    """Counts with `count_tokens`, or else estimates; it asks about a lone message only once.

    Args:
        count_tokens: A sync function from a list of messages to their tokens.
    """

    def __init__(self, count_tokens: TokenCounter | None = None) -> None:
        self._counter = count_tokens
        self._known: dict[int, tuple[weakref.ref[Message], int]] = {}

    def count(self, messages: Sequence[Message]) -> int:
        """The tokens of a conversation.

        Args:
            messages: The conversation.

        Raises:
            ConfigError: `count_tokens` did not return a whole number.
        """
        if self._counter is None or not messages:
            return estimate_tokens(messages)
        tokens = self._counter(list(messages))
        if not isinstance(tokens, Integral) or tokens < 0:
            raise ConfigError(
                f"count_tokens must return a whole number, got {type(tokens).__name__}: "
                "it is a sync function of a list of messages"
            )
        return int(tokens)

    def count_one(self, message: Message) -> int:
        """The tokens of one message, remembered for as long as it lives.

        Args:
            message: One message of the conversation.
        """
        if self._counter is None:
            return _estimate(message)
        key, known = id(message), self._known
        if key not in known:
            tokens = self.count([message])
            known[key] = weakref.ref(message, lambda _: known.pop(key, None)), tokens
        return known[key][1]
