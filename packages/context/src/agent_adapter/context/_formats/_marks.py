"""Carrying on where a conversation's content came from, when its messages go or change format.

Our own messages have fields for that. Others have none to spare, so they get a line of text.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from agent_adapter import Message

from .._engine import Traced

_LABELS = {"untrusted": "Holds untrusted content from", "written_from": "Written from results of"}
_NAME = r"[\w.:-]{1,128}"
_NOTES = {
    field: re.compile(rf"\[{label}: ({_NAME}(?:, {_NAME})*)\]", re.ASCII)
    for field, label in _LABELS.items()
}


def with_noted_fields(message: Message) -> Message:
    """`message`, with what its notes say in its fields. A forged note can only add an approval."""
    found = {field: _noted(field, message.content) for field in _LABELS if "[" in message.content}
    return _marked(message, {field: names for field, names in found.items() if names}, True)


def carried_on(given: Sequence[Message], traced: Traced, *, has_fields: bool) -> Traced:
    """`traced`, which is what became of `given`, with none of its marks lost."""
    marks = {field: _names(field, given) for field in _LABELS}
    result = list(traced)
    if added := [index for index, (place, _) in enumerate(traced) if place is None]:
        # A result that lost its mark, or never had one, is still known by its tool.
        kept = {place for place, _ in traced}
        gone = (message for place, message in enumerate(given) if place not in kept)
        marks["written_from"] |= {call.name for message in gone for call in message.tool_calls}
        for index in added:
            result[index] = None, _marked(traced[index][1], marks, has_fields)
    elif traced:
        messages = [message for _, message in traced]
        index = max(range(len(messages)), key=lambda n: (_fitness(messages[n]), n))
        result[index] = traced[index][0], _filled(messages, index, marks, has_fields)
    return result


def with_notes(messages: list[Message]) -> list[Message]:
    """Our messages, with their marks in the text of one, for a format that has no such fields."""
    result = list(messages)
    if messages:
        index = max(range(len(messages)), key=lambda n: (_fitness(messages[n]), n))
        marks = {field: _names(field, messages) for field in _LABELS}
        result[index] = _filled(messages, index, marks, False)
    return result


def _fitness(message: Message) -> tuple[bool, ...]:
    """A note goes best on a text that is marked already, and worst on one that must stay."""
    is_free = message.role != "system" and not (message.error_kind or message.pinned)
    is_marked = bool(message.untrusted or message.written_from)
    return bool(message.content), is_free, is_marked, message.role != "user"


def _filled(
    messages: Sequence[Message], index: int, marks: dict[str, set[str]], has_fields: bool
) -> Message:
    """The message at `index`, with those of `marks` that no message has."""
    missing = {}
    for field, names in marks.items():
        if names and has_fields:
            missing[field] = names - _names(field, messages)
        elif names:
            missing[field] = names.difference(*(_noted(field, m.content) for m in messages))
    return _marked(messages[index], missing, has_fields)


def _marked(message: Message, marks: dict[str, set[str]], has_fields: bool) -> Message:
    if not (marks := {field: names for field, names in marks.items() if names}):
        return message
    if has_fields:
        fields = {f: tuple(sorted({*getattr(message, f), *names})) for f, names in marks.items()}
        return message.model_copy(update=fields)
    notes = (f"[{_LABELS[field]}: {_listed(names)}]" for field, names in marks.items())
    return message.edited("\n".join([message.content, *notes]), message.tool_calls)


def _listed(names: set[str]) -> str:
    return ", ".join(
        sorted(re.sub(r"[^\w.:-]", "_", n, flags=re.ASCII)[:128] or "_" for n in names)
    )


def _names(field: str, messages: Iterable[Message]) -> set[str]:
    return {name for message in messages for name in getattr(message, field)}


def _noted(field: str, text: str) -> set[str]:
    return {name for names in _NOTES[field].findall(text) for name in names.split(", ")}
