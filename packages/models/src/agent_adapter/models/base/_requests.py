"""What every API needs done to a request before it accepts it."""

from __future__ import annotations

import hashlib
import re
import weakref
from collections import defaultdict, deque
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate
from typing import Any, TypeVar

from agent_adapter import File, Image, LLMRequest, Message, ToolCall

from ._unicode import well_formed

S = TypeVar("S")
T = TypeVar("T")
Json = dict[str, Any]
_PORTABLE_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")
_NO_TEXT = "(no text)"


class Breakpoint(dict[str, Any]):
    """The piece of a request that ends a message with `cache_breakpoint`, for plug-ins to find."""


class CallIds:
    """Gives each call of one history an id that every provider takes, and its result the same.

    An id depends only on what came before it, so a growing history keeps its cached prefix.
    """

    def __init__(self) -> None:
        self._taken: set[str] = set()
        self._unanswered: defaultdict[str, deque[str]] = defaultdict(deque)

    def for_call(self, call_id: str) -> str:
        """The id to send for the next call.

        Args:
            call_id: The id that the call has in the history.
        """
        wire_id = call_id
        if call_id in self._taken or not _PORTABLE_ID.fullmatch(call_id):
            seed = f"{len(self._taken)}:{call_id}".encode(errors="replace")
            wire_id = f"call_{hashlib.sha256(seed).hexdigest()[:24]}"
        self._taken.add(wire_id)
        self._unanswered[call_id].append(wire_id)
        return wire_id

    def for_result(self, call_id: str) -> str:
        """The id that was sent for the call which this result answers.

        Args:
            call_id: The id that the call has in the history.
        """
        waiting = self._unanswered[call_id]
        return waiting.popleft() if waiting else call_id


def json_arguments(call: ToolCall) -> Json:
    """A call's arguments as plain JSON data.

    Args:
        call: A call in the history.
    """
    arguments: Json = call.model_dump(mode="json", include={"arguments"})["arguments"]
    return arguments


def split_media(message: Message, accepted: tuple[str, ...]) -> tuple[str, list[Image | File]]:
    """A message's text, and those of its parts whose media type starts as an `accepted` one.

    Any other part joins the text: a text file as its content, the rest as a placeholder.

    Args:
        message: One message of the conversation.
        accepted: The starts of the media types that the provider takes, such as "image/".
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
    return well_formed("\n".join(filter(None, lines))), native


def split_system(messages: Sequence[Message]) -> tuple[list[Message], list[Message]]:
    """The opening system messages, and the rest as turns that start with the user's.

    A later system message stays in its place as tagged user text: moving it to the top would
    change the prefix that prompt caches and signed thinking depend on. Whatever stands between
    a call and its results moves behind them.

    Args:
        messages: The conversation.
    """
    count = next((n for n, m in enumerate(messages) if m.role != "system"), len(messages))
    turns: list[Message] = []
    later: list[Message] = []
    for message in messages[count:]:
        if message.role == "system":
            message = message.copy_with(
                role="user", content=f"<system>\n{message.content}\n</system>"
            )
        if message.role == "user":
            is_blank = not (message.content.strip() or message.parts)
            later.append(message.copy_with(content=_NO_TEXT) if is_blank else message)
            continue
        if message.role == "assistant":
            turns += later
            later = []
        turns.append(message)
    turns += later
    if not turns or turns[0].role != "user":
        turns.insert(0, Message(role="user", content=_NO_TEXT))
    return list(messages[:count]), turns


def own_items(message: Message, provider: str, model: str) -> tuple[Json, ...]:
    """Return a message's raw items if this model wrote them, since no other can read them.

    Args:
        message: One message of the conversation.
        provider: The provider's name, such as "openai".
        model: The model's name.
    """
    raw = message.raw
    if raw is None or raw.provider != provider:
        return ()
    writer = raw.model.partition("#")[0]
    return raw.items if writer in (model, "") or writer.startswith(f"{model}-20") else ()


def share_out(text: str, lengths: Sequence[int]) -> list[str]:
    """`text` as the pieces that it was joined from; after an edit, the last has all of it.

    Args:
        text: The reply's text.
        lengths: The lengths of the pieces that it was joined from.
    """
    if not lengths or sum(lengths) != len(text):
        return [*[""] * (len(lengths) - 1), text]
    ends = list(accumulate(lengths))
    return [text[end - length : end] for end, length in zip(ends, lengths, strict=True)]


def layered(defaults: Mapping[str, Any] | None, built: Json, request: LLMRequest) -> Json:
    """The SDK's arguments: `request.extra` over those `built` over the `defaults`.

    Args:
        defaults: Arguments of the SDK's `create` for every request; a request's own win.
        built: The arguments that were made from the request.
        request: What the model is asked.
    """
    kwargs: Json = {}
    given = {name: value for name, value in built.items() if value is not None}
    for layer in (defaults or {}, given, request.extra):
        for name, value in layer.items():
            earlier = kwargs.get(name)
            if isinstance(earlier, Mapping) and isinstance(value, Mapping):
                # One variant's fields are invalid in another.
                is_other_variant = value.get("type", earlier.get("type")) != earlier.get("type")
                value = value if name == "tool_choice" or is_other_variant else {**earlier, **value}
            elif name == "tools" and earlier and value:
                value = [*earlier, *value]
            kwargs[name] = value
    if not kwargs.get("tools"):
        for name in ("tools", "tool_choice", "tool_config", "parallel_tool_calls"):
            kwargs.pop(name, None)
    return kwargs


def per_definition(convert: Callable[[S, bool], T]) -> Callable[[S, bool], T]:
    """`convert(definition, strict)`, done once for as long as the tool or output schema lives.

    The result is shared, so leave it as it is.

    Args:
        convert: Renders a tool or an output schema for the provider.
    """
    known: dict[tuple[int, bool], T] = {}  # by identity, as a schema is not hashable

    def converted(source: S, strict: bool) -> T:
        key = (id(source), strict)
        if key not in known:
            known[key] = convert(source, strict)
            weakref.finalize(source, known.pop, key, None)
        return known[key]

    return converted
