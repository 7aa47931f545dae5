"""Moving a conversation from one format to another."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from agent_adapter import Message

from .. import _checks
from .._approvals import error_kind_in
from .._thinking import without_thinking
from ._base import MessageFormat
from ._lookup import FormatName, format_for, named
from ._marks import carried_on, with_notes
from ._own import OwnFormat
from ._reading import Reading, write_all

_PORTABLE_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")


def convert(
    messages: Sequence[Any],
    *,
    to: FormatName | str | MessageFormat[Any],
    format: FormatName | str | MessageFormat[Any] = "auto",
) -> list[Any]:
    """A conversation in the format `to`; `"messages"` is the name of our own.

    Text, calls, results and inline media carry over. Fields that only one format has do not.
    A call whose id is missing, repeated or refused by some provider gets a new one.

    Args:
        messages: The conversation.
        to: The format to write.
        format: The messages' format; by default, it is recognised.
    """
    natives, target = _checks.listed(messages), named(to)
    source = format_for(natives, format)
    if type(source) is type(target):
        return natives
    reading = Reading(natives, source)
    ours = _paired(_merged(reading))
    # The merged pieces of a reply may each have had marks.
    ours = [m for _, m in carried_on(reading.messages, list(enumerate(ours)), has_fields=True)]
    return write_all(ours if isinstance(target, OwnFormat) else with_notes(ours), target)


def _merged(reading: Reading) -> list[Message]:
    """The pieces of a reply as one message, since results must directly follow their calls."""
    merged: list[Message] = []
    for place, message in enumerate(reading.messages):
        if place in reading.blank:
            continue
        last = merged[-1] if merged and merged[-1].role == message.role == "assistant" else None
        if last is not None and (place in reading.joined or last.tool_calls):
            fields = {
                "content": "\n".join(filter(None, (last.content, message.content))),
                "tool_calls": last.tool_calls + message.tool_calls,
                "parts": last.parts + message.parts,
                "raw": None,
            }
            merged[-1] = last.model_copy(update=fields)
        else:
            merged.append(message)
    return [m for m in merged if m.role != "assistant" or m.content or m.tool_calls or m.parts]


def _paired(messages: list[Message]) -> list[Message]:
    """Every call with a portable id, and every result with its call's id and name."""
    paired: list[Message] = []
    taken: set[str] = set()
    waiting: list[tuple[str, str, str]] = []
    is_edited = False
    for message in messages:
        if message.tool_calls:
            waiting, calls = [], []
            for call in message.tool_calls:
                new_id, number = call.id, len(taken)
                while new_id in taken or not _PORTABLE_ID.fullmatch(new_id):
                    new_id, number = f"call_{number}", number + 1
                taken.add(new_id)
                waiting.append((call.id, call.name, new_id))
                calls.append(call.model_copy(update={"id": new_id}))
            if tuple(calls) != message.tool_calls:
                message = message.model_copy(update={"tool_calls": tuple(calls)})
                is_edited = True
        elif message.role == "tool":
            message = _answering(message, waiting)
        paired.append(without_thinking(message) if is_edited else message)
    return paired


def _answering(result: Message, waiting: list[tuple[str, str, str]]) -> Message:
    fields = {"error_kind": error_kind_in(result.content) or result.error_kind}
    fitting = [call for call in waiting if result.tool_call_id in (call[0], "")]
    if fitting:
        call = next((call for call in fitting if call[1] == result.name), fitting[0])
        waiting.remove(call)
        fields |= {"name": call[1], "tool_call_id": call[2]}
    return result.model_copy(update=fields)
