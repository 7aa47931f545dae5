"""What both APIs need done to a conversation before they accept it."""

from __future__ import annotations

import hashlib
import json
from collections import defaultdict, deque
from collections.abc import Mapping
from typing import Any

from agent_adapter import File, Image, LLMRequest, Message, ToolCall

from ._definitions import Json

_MAX_CALL_ID = 40
IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")


class CallIds:
    """Gives each call of one history an id that is short and unique, and its result the same.

    An id depends only on what came before it, so a growing history keeps its cached prefix.
    """

    def __init__(self) -> None:
        self._taken: set[str] = set()
        self._unanswered: defaultdict[str, deque[str]] = defaultdict(deque)

    def for_call(self, call_id: str) -> str:
        wire_id = call_id
        if not call_id or len(call_id) > _MAX_CALL_ID or call_id in self._taken:
            seed = f"{len(self._taken)}:{call_id}".encode(errors="replace")
            wire_id = f"call_{hashlib.sha256(seed).hexdigest()[:24]}"
        self._taken.add(wire_id)
        self._unanswered[call_id].append(wire_id)
        return wire_id

    def for_result(self, call_id: str) -> str:
        waiting = self._unanswered[call_id]
        return waiting.popleft() if waiting else call_id


def arguments_text(call: ToolCall) -> str:
    """Valid JSON, also for a call that was cut off: some servers parse the history."""
    arguments = call.model_dump(mode="json", include={"arguments"})["arguments"]
    return json.dumps(arguments, ensure_ascii=False)


def split_media(message: Message, accepted: tuple[str, ...]) -> tuple[str, list[Image | File]]:
    """A message's text, and those of its parts whose media type starts as an `accepted` one.

    Any other part joins the text: a text file as its content, the rest as a placeholder.
    """
    lines, native = [message.content], []
    for part in message.parts:
        if part.media_type.lower().startswith(accepted):
            native.append(part)
            continue
        if part.placeholder not in message.content:
            lines.append(part.placeholder)
        if part.media_type.startswith(("text/", "application/json")):
            lines.append(part.data.decode("utf-8", "replace"))
    return "\n".join(filter(None, lines)), native


def is_image(part: Image | File) -> bool:
    """Whether `part` goes as an image; a `File` may hold one."""
    return part.media_type.lower().startswith("image/")


def file_name(part: Image | File) -> str:
    """The name that the API requires beside a file's data."""
    return part.name or ("document.pdf" if "pdf" in part.media_type else "document")


def own_items(message: Message, provider: str, model: str) -> tuple[Json, ...]:
    """The raw items of a message if this model wrote it; no other model can read them."""
    raw = message.raw
    if raw is None or raw.provider != provider:
        return ()
    is_snapshot = raw.model.startswith(f"{model}-20")
    return raw.items if raw.model == model or is_snapshot else ()


def layered(defaults: Mapping[str, Any] | None, built: Json, request: LLMRequest) -> Json:
    """The SDK's arguments: `request.extra` over those `built` over the `defaults`."""
    kwargs: Json = {}
    given = {name: value for name, value in built.items() if value is not None}
    for layer in (defaults or {}, given, request.extra):
        for name, value in layer.items():
            earlier = kwargs.get(name)
            if isinstance(earlier, Mapping) and isinstance(value, Mapping):
                value = value if name == "tool_choice" else {**earlier, **value}
            elif name == "tools" and earlier and value:
                value = [*earlier, *value]
            kwargs[name] = value
    if not kwargs.get("tools"):
        for name in ("tools", "tool_choice", "parallel_tool_calls"):
            kwargs.pop(name, None)
    return kwargs
