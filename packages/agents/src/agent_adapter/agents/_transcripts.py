"""A thread's messages, stored a turn at a time, so that no turn reads or writes them all."""

from __future__ import annotations

import threading
from collections import OrderedDict
from typing import NamedTuple

from agent_adapter import Message
from agent_adapter.authoring import reset_after_fork
from agent_adapter.runtime import new_id
from agent_adapter.state import Key, Put, StateStore

from ._thread import dumped, loaded

PART = "thread-part"
_READ_AT_ONCE = 100
_MAX_KEPT_BYTES = 128 << 20
_BYTES_PER_MESSAGE = 600


class Mark(NamedTuple):
    """A place in a transcript, which is a row of parts that never change."""

    transcript: str
    parts: int = 0
    last: str = ""
    """The id of the last of those parts."""


def extended(
    mark: Mark, messages: tuple[Message, ...], owner: str, thread: str, part_id: str = ""
) -> tuple[Mark, list[Put]]:
    """The mark after `messages` have been added at `mark`, and the writes that add them."""
    if not messages:
        return mark, []
    body = {"id": part_id or new_id(), "after": mark.last, "messages": dumped(messages)}
    put = Put(_key(mark, mark.parts), body, owner=owner, labels=(thread, mark.transcript))
    return Mark(mark.transcript, mark.parts + 1, str(body["id"])), [put]


async def read(state: StateStore, mark: Mark) -> tuple[Message, ...]:
    """The messages up to `mark`. It reads only the parts that this process has not seen."""
    known = _known.get(mark.transcript)
    if known is not None and known.mark == mark:
        return known.messages
    if known is not None and known.mark.parts < mark.parts:
        added, after = await _parts(state, mark, known.mark.parts)
        if after == known.mark.last:  # or else the store was put back to an earlier day
            return _known.keep(mark, known.messages, added, known.size)
    return _known.keep(mark, (), (await _parts(state, mark, 0))[0], 0)


def remember(before: Mark, mark: Mark, added: tuple[Message, ...]) -> None:
    """Note what this process has just stored."""
    if mark.parts == 1 and not before.parts:
        _known.keep(mark, (), added, 0)
    elif (known := _known.get(mark.transcript)) is not None and known.mark == before:
        _known.keep(mark, known.messages, added, known.size)


def forget(transcript: str) -> None:
    _known.drop(transcript)


def _key(mark: Mark, number: int) -> Key:
    return Key(PART, f"{mark.transcript}.{number}")


async def _parts(state: StateStore, mark: Mark, start: int) -> tuple[tuple[Message, ...], str]:
    bodies = []
    for first in range(start, mark.parts, _READ_AT_ONCE):
        numbers = range(first, min(first + _READ_AT_ONCE, mark.parts))
        for record in await state.get([_key(mark, number) for number in numbers]):
            if record is None:
                raise KeyError("a part of the transcript is missing")
            bodies.append(record.body)
    messages = loaded(message for body in bodies for message in body["messages"])
    return messages, bodies[0]["after"] if bodies else ""


class _Entry(NamedTuple):
    mark: Mark
    messages: tuple[Message, ...]
    size: int


class _Known:
    """The transcripts that this process used last."""

    def __init__(self) -> None:
        self._entries: OrderedDict[str, _Entry] = OrderedDict()
        self._size = 0
        reset_after_fork(self)

    def _reset(self) -> None:
        self._lock = threading.Lock()

    def get(self, transcript: str) -> _Entry | None:
        return self._entries.get(transcript)

    def keep(
        self, mark: Mark, earlier: tuple[Message, ...], added: tuple[Message, ...], size: int
    ) -> tuple[Message, ...]:
        entry = _Entry(mark, earlier + added, size + sum(map(_size_of, added)))
        with self._lock:
            old = self._entries.pop(mark.transcript, None)
            self._entries[mark.transcript] = entry
            self._size += entry.size - (old.size if old else 0)
            while self._size > _MAX_KEPT_BYTES and len(self._entries) > 1:
                self._size -= self._entries.popitem(last=False)[1].size
        return entry.messages

    def drop(self, transcript: str) -> None:
        with self._lock:
            if (old := self._entries.pop(transcript, None)) is not None:
                self._size -= old.size


def _size_of(message: Message) -> int:
    files = sum(len(part.data) for part in message.parts)
    calls = sum(len(repr(call.arguments)) for call in message.tool_calls)
    return _BYTES_PER_MESSAGE + len(message.content) + files + calls


_known = _Known()
