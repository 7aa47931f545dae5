"""The texts inside a payload, and the payload with other texts in their place."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from pydantic import BaseModel

from agent_adapter import File, Image, LLMRequest, LLMResponse, Message
from agent_adapter.authoring import media_in, to_jsonable

Rewrite = Callable[[str], str]
# A card or phone number can arrive as an integer; shorter ones are counts and amounts.
_SMALLEST_SCREENED = 10**8
_TEXT_TYPES = re.compile(r"text/|\w+/([\w.-]+\+)?(json|xml|yaml)\b")


def texts_in(payload: Any) -> list[str]:
    """The distinct texts that a model or a client would see, keys and long numbers included."""
    found: dict[str, str] = {}
    rewritten(payload, lambda text: found.setdefault(text, text))
    return list(found)


def rewritten(payload: Any, rewrite: Rewrite) -> Any:
    """`payload` with each text rewritten; a changed object that will not validate becomes JSON."""
    if isinstance(payload, LLMResponse):  # its calls are screened as arguments, when they run
        return rewrite(payload.text)
    if isinstance(payload, LLMRequest):
        return payload.copy_with(messages=tuple(_message(m, rewrite) for m in payload.messages))
    if isinstance(payload, Image | File):
        return _media(payload, rewrite)
    if media_in(payload):
        return [rewritten(item, rewrite) for item in payload]
    data = to_jsonable(payload)
    if (changed := _json(data, rewrite)) == data:
        return payload
    if isinstance(payload, BaseModel):
        with suppress(Exception):  # whatever its validators raise
            # A field that is not read back, such as a computed one, must not undo the change.
            if to_jsonable(model := type(payload).model_validate(changed)) == changed:
                return model
    return changed


def _media(part: Image | File, rewrite: Rewrite) -> Image | File:
    if not _TEXT_TYPES.match(part.media_type):
        return part
    text = part.data.decode("utf-8", "replace")
    changed = rewrite(text)
    return part if changed == text else part.model_copy(update={"data": changed.encode()})


def _message(message: Message, rewrite: Rewrite) -> Message:
    content = rewrite(message.content)
    calls = tuple(c.copy_with(arguments=_json(c.arguments, rewrite)) for c in message.tool_calls)
    parts = tuple(_media(part, rewrite) for part in message.parts)
    if (content, calls, parts) == (message.content, message.tool_calls, message.parts):
        return message
    return message.edited(content, calls).copy_with(parts=parts)


def _json(value: Any, rewrite: Rewrite) -> Any:
    if isinstance(value, str):
        return rewrite(value)
    if isinstance(value, list):
        return [_json(item, rewrite) for item in value]
    if isinstance(value, dict):
        changed: dict[str, Any] = {}
        for place, (key, item) in enumerate(value.items(), 1):
            name = rewrite(key)
            while name in changed:  # two keys can become the same placeholder
                name = f"{name}#{place}"
            changed[name] = _json(item, rewrite)
        return changed
    if isinstance(value, int) and abs(value) >= _SMALLEST_SCREENED:
        return value if (text := rewrite(str(value))) == str(value) else text
    return value
