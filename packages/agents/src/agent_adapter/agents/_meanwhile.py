"""What a thread says of a turn that waits, once the conversation has moved on without it."""

from __future__ import annotations

from collections.abc import Sequence

from agent_adapter import Message
from agent_adapter.authoring import to_text

from ._prompt import shown
from ._thread import ParkedRun, Thread

_GOES_ON = "[This earlier request of mine has been waiting, and goes on now.]\n"


def moved_on(thread: Thread, redact: Sequence[str]) -> Thread:
    """`thread` with each waiting turn in its messages, so that no model asks for it again."""
    said = [
        message
        for parked in thread.waiting
        if parked.id not in thread.mentioned
        for message in _mention(parked, redact)
    ]
    update = {
        "messages": (*thread.messages, *said),
        "mentioned": tuple(p.id for p in thread.waiting),
    }
    return thread.model_copy(update=update) if said else thread


def as_later(said: Sequence[Message]) -> list[Message]:
    """The messages of a turn that was mentioned, for the end of the thread."""
    messages = list(said)
    opening = next((at for at, m in enumerate(messages) if m.role != "user"), len(messages))
    if opening:
        asked = messages[opening - 1]
        messages[opening - 1] = asked.model_copy(update={"content": _GOES_ON + asked.content})
    return messages


def _mention(parked: ParkedRun, redact: Sequence[str]) -> list[Message]:
    calls = "; ".join(f"{r.tool} with {to_text(r.shown_arguments)}" for r in parked.waiting)
    note = (
        f"I have begun on that, and it now waits for a person{f' ({calls})' * bool(calls)}. It is "
        "not finished. It will go on by itself after their answer, so I must not start it again."
    )
    asked = shown(parked.progress.get("input", ""), redact)
    return [Message(role="user", content=asked), Message(role="assistant", content=note)]
