"""The client's conversation as ours."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ag_ui.core import RunAgentInput

from agent_adapter import Message, ToolCall


def to_messages(run_input: RunAgentInput) -> list[Message]:
    """The conversation as the client sent it: its text and calls, without activity or reasoning."""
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
            text, call_id = _text(each.content) or each.error or "", each.tool_call_id
            name = names.get(call_id, "")
            messages.append(Message(role="tool", content=text, tool_call_id=call_id, name=name))
        elif each.role == "user":
            messages.append(Message(role="user", content=_text(each.content)))
        elif each.role == "system" or each.role == "developer":
            messages.append(Message(role="system", content=each.content))
    return messages


def _text(content: str | list[Any]) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(part.text for part in content if part.type == "text")


def history(sent: Sequence[Message], paused: Sequence[Message] = ()) -> list[Message]:
    """What a model may be given of the client's messages, with the `paused` turn in its place.

    A loop runs any call that has no result, so the client's own such calls are left out, as are
    its instructions. The paused turn is the server's copy: the client's has secrets masked.
    """
    results = {message.tool_call_id: message for message in sent if message.role == "tool"}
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
    return [*kept[:place], *paused, *later]


def last_turn(messages: Sequence[Message]) -> tuple[Message, ...]:
    """The last reply, with the results that its calls have."""
    start = max(n for n, message in enumerate(messages) if message.role == "assistant")
    return (messages[start], *(m for m in messages[start:] if m.role == "tool"))
