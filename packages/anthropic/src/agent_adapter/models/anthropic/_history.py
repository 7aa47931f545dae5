"""A conversation as Anthropic's turns of content blocks."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import takewhile

from agent_adapter import File, Image, Message
from agent_adapter.models.base import (
    Breakpoint,
    CallIds,
    LoadingResult,
    json_arguments,
    own_items,
    share_out,
    split_media,
    split_system,
)
from agent_adapter.schema import safe_name

from ._definitions import Json
from ._thinking import Thought, is_thinking

FORMAT = "anthropic"
_MEDIA_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp", "application/pdf")


def system_and_turns(
    messages: Sequence[Message], model: str, send_media: bool
) -> tuple[list[Json], list[Json]]:
    """The `system` blocks and the `messages` of a request."""
    opening, rest = split_system(messages)
    system = [block for m in opening for block in _marked(m, _content(m, send_media=False))]
    ids = CallIds()
    turns: list[Json] = []
    for message in rest:
        role = "assistant" if message.role == "assistant" else "user"
        if message.role == "assistant":
            blocks = _assistant_blocks(message, model, ids)
        elif message.role == "tool":
            blocks = [result_block(message, ids.for_result(message.tool_call_id), send_media)]
        else:
            blocks = _content(message, send_media=send_media)
        if not blocks:
            continue
        if not turns or turns[-1]["role"] != role:
            turns.append({"role": role, "content": []})
        turns[-1]["content"] += _marked(message, blocks)
    return system, turns


def result_block(message: Message, call_id: str, send_media: bool = True) -> Json:
    """The `tool_result` block for a tool message."""
    blocks = _content(message, send_media=send_media)
    is_plain = all(block["type"] == "text" for block in blocks)
    content = "".join(block["text"] for block in blocks) if is_plain else blocks
    if isinstance(message, LoadingResult):  # nothing may stand beside the references
        content = [
            {"type": "tool_reference", "tool_name": safe_name(t.name)} for t in message.loads
        ]
    block: Json = {"type": "tool_result", "tool_use_id": call_id, "content": content}
    if message.error_kind:  # an error result may not be empty
        block |= {"content": content or message.error_kind, "is_error": True}
    return block


def for_replay(block: Json) -> Json:
    """A reply's block without its text or arguments, which an edit of the message must reach."""
    if block["type"] == "tool_use":
        return {name: value for name, value in block.items() if name != "input"}
    if block["type"] == "text":
        rest = {name: value for name, value in block.items() if name != "text"}
        return {**rest, "length": len(block["text"])}
    return block


def container_of(messages: Sequence[Message], model: str) -> str | None:
    """The container of a turn that is still going on, where its code waits for the results."""
    turn = takewhile(lambda message: message.role != "user", reversed(messages))
    items = (item for message in turn for item in own_items(message, FORMAT, model))
    return next((item["id"] for item in items if item.get("type") == "container"), None)


def _assistant_blocks(message: Message, model: str, ids: CallIds) -> list[Json]:
    """A turn in its original order; its text and calls always come from `message`."""
    calls: list[Json] = [
        {
            "type": "tool_use",
            "id": ids.for_call(call.id),
            "name": safe_name(call.name),
            "input": json_arguments(call),
        }
        for call in message.tool_calls
    ]
    # Stored replies of the first release have the whole blocks.
    raw = [for_replay(i) if "text" in i else i for i in own_items(message, FORMAT, model)]
    text = split_media(message, ())[0]
    lengths = [item["length"] for item in raw if item["type"] == "text"]
    texts = share_out(text, lengths)
    if not lengths:
        place = next((n for n, item in enumerate(raw) if item["type"] == "tool_use"), len(raw))
        raw.insert(place, {"type": "text"})
    blocks: list[Json] = []
    for item in raw:
        if item["type"] == "text":
            cited = item.get("citations") if sum(lengths) == len(text) else None
            if (piece := texts.pop(0)).strip():  # blank text is refused
                blocks.append(
                    {"type": "text", "text": piece} | ({"citations": cited} if cited else {})
                )
        elif item["type"] == "tool_use":
            blocks += [{**item, **calls.pop(0)}] if calls else []
        elif item["type"] != "container":
            blocks.append(item)
    blocks += calls
    while blocks and is_thinking(blocks[-1]):  # cut off before anything came of it
        blocks.pop()
    return [_thought(block, message) if is_thinking(block) else block for block in blocks]


def _thought(block: Json, message: Message) -> Thought:
    thought = Thought(block)
    thought.prefix = message.raw.model.partition("#")[2] if message.raw else ""
    return thought


def _content(message: Message, *, send_media: bool) -> list[Json]:
    text, media = split_media(message, _MEDIA_TYPES if send_media else ())
    said = [{"type": "text", "text": text}] if text.strip() else []  # blank text is refused
    return [*said, *map(_media_block, media)]


def _media_block(part: Image | File) -> Json:
    media_type = part.media_type.lower().partition(";")[0]
    source = {"type": "base64", "media_type": media_type, "data": part.base64}
    if media_type.startswith("image/"):
        return {"type": "image", "source": source}
    return {"type": "document", "source": source, **({"title": part.name} if part.name else {})}


def _marked(message: Message, blocks: list[Json]) -> list[Json]:
    return [*blocks[:-1], Breakpoint(blocks[-1])] if message.cache_breakpoint and blocks else blocks
