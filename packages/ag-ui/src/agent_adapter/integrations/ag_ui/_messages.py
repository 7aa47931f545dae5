"""The client's conversation as ours."""

from __future__ import annotations

from base64 import b64decode
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from ag_ui.core import RunAgentInput

from agent_adapter import File, Image, Message, ToolCall

SERVER_CALL = "aa_server_"
"""Starts the id of a call that shows a provider's own tool, whose mark the client so sends back."""


def to_messages(run_input: RunAgentInput) -> list[Message]:
    """The conversation as the client sent it: all but its activity and reasoning.

    Args:
        run_input: The request.
    """
    messages: list[Message] = []
    names: dict[str, str] = {}
    for each in run_input.messages:
        if each.role == "assistant":
            calls = tuple(
                ToolCall.from_json(call.function.name, call.function.arguments, id=call.id)
                for call in each.tool_calls or ()
            )
            names.update((call.id, call.name) for call in calls)
            messages.append(Message(role="assistant", content=each.content or "", tool_calls=calls))
        elif each.role == "tool":
            (text, parts), call_id = _read(each.content), each.tool_call_id
            text = "\n".join(dict.fromkeys(filter(None, [text, each.error])))
            name = names.get(call_id, "")
            messages.append(
                Message(role="tool", content=text, parts=parts, tool_call_id=call_id, name=name)
            )
        elif each.role == "user":
            text, parts = _read(each.content)
            messages.append(Message(role="user", content=text, parts=parts))
        elif each.role == "system" or each.role == "developer":
            messages.append(Message(role="system", content=each.content))
    return messages


def _read(content: str | list[Any]) -> tuple[str, tuple[Image | File, ...]]:
    if isinstance(content, str):
        return content, ()
    items = [part.text if part.type == "text" else _attachment(part) for part in content]
    text = "\n".join(item for item in items if isinstance(item, str))
    return text, tuple(item for item in items if not isinstance(item, str))


def _attachment(part: Any) -> Image | File | str:
    """Nothing is fetched for a client, so the model is only told of what did not come as data."""
    source = getattr(part, "source", None)
    if source is not None and source.type == "data" and part.type in ("image", "document"):
        kind = Image if part.type == "image" else File
        with suppress(ValueError):
            return kind(b64decode(source.value), source.mime_type)
    return f"[an attachment ({part.type}) that could not be read]"


def history(sent: Sequence[Message], paused: Sequence[Message] = ()) -> list[Message]:
    """What a model may be given of the client's messages, with the `paused` turn in its place.

    A loop runs any call that has no result, so the client's own such calls are left out, as are
    its instructions. The paused turn is the server's copy: the client's has secrets masked.
    """
    results = {message.tool_call_id: message for message in sent if message.role == "tool"}
    results = {id: result for id, result in results.items() if not id.startswith(SERVER_CALL)}
    paused_ids = {call.id for message in paused for call in message.tool_calls}
    kept: list[Message] = []
    place = None
    for message in sent:
        if message.role == "user":
            kept.append(message)
        elif message.role != "assistant":
            continue
        elif any(call.id in paused_ids for call in message.tool_calls):
            place = len(kept)
        else:
            calls = tuple({c.id: c for c in message.tool_calls if c.id in results}.values())
            if calls or message.content:
                kept.append(Message(role="assistant", content=message.content, tool_calls=calls))
                kept += [results.pop(call.id) for call in calls]
    place = len(kept) if place is None else place
    later = [message for message in kept[place:] if message.role == "user"]
    whole = [*kept[:place], *paused, *later]
    read = {c.name for message in sent for c in message.tool_calls if c.id.startswith(SERVER_CALL)}
    if read and whole:
        whole[0] = whole[0].copy_with(untrusted=tuple(sorted({*read, *whole[0].untrusted})))
    return whole


def last_turn(messages: Sequence[Message]) -> tuple[Message, ...]:
    """The last reply, with the results that its calls have."""
    start = max(n for n, message in enumerate(messages) if message.role == "assistant")
    return (messages[start], *(m for m in messages[start:] if m.role == "tool"))
