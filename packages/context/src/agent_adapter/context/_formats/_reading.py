"""A native conversation as our messages, and the way back after it is compressed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from agent_adapter import Message
from agent_adapter.errors import ConfigError

from .._engine import Traced
from ._base import MessageFormat
from ._marks import carried_on, with_noted_fields
from ._own import OwnFormat

_FAULTS = (AttributeError, KeyError, TypeError, ValueError)


class Reading:
    def __init__(self, natives: Sequence[Any], format: MessageFormat[Any]) -> None:
        self._natives, self._format = natives, format
        self._has_fields = isinstance(format, OwnFormat)
        self.messages: list[Message] = []
        self.joined: set[int] = set()
        """The messages that cannot be parted from the one before."""
        self.blank: set[int] = set()
        """Stand-ins for the native messages that say nothing."""
        self._sources: list[int] = []
        for index, native in enumerate(natives):
            start, messages = len(self.messages), self._read(index)
            if not messages:
                self.blank.add(start)
            if index and (not messages or format.continues(natives[index - 1], native)):
                self.joined.add(start)
            self.messages += messages or [Message(role="assistant")]
            self.joined.update(range(start + 1, len(self.messages)))
            self._sources += [index] * (len(self.messages) - start)

    def _read(self, index: int) -> Sequence[Message]:
        try:
            messages = self._format.read(self._natives[index])
        except _FAULTS as error:
            raise ConfigError(
                f"message {index} is malformed: {type(self._format).__name__} could not read it "
                f"({type(error).__name__})"
            ) from error
        return messages if self._has_fields else list(map(with_noted_fields, messages))

    def kept(self, pinned: set[int]) -> Iterator[int]:
        """The messages of the natives at `pinned`, and of those that the format pins."""
        for place, source in enumerate(self._sources):
            if source in pinned or self._format.is_pinned(self._natives[source]):
                yield place

    def rebuilt(self, traced: Traced) -> list[Any]:
        """The native conversation in which only what changed is new."""
        result: list[Any] = []
        is_edited = False
        traced = carried_on(self.messages, traced, has_fields=self._has_fields)
        for source, group in groupby(traced, self._source):
            members = list(group)
            if source is None:
                result += write_all([message for _, message in members], self._format)
                is_edited = True
                continue
            natives = self._edited(source, members)
            is_same = len(natives) == 1 and natives[0] is self._natives[source]
            is_edited = is_edited or source != len(result) or not is_same
            if is_edited:
                stripped = map(self._format.without_thinking, natives)
                natives = [native for native in stripped if native is not None]
            result += natives
        return result

    def _source(self, item: tuple[int | None, Message]) -> int | None:
        return None if item[0] is None else self._sources[item[0]]

    def _edited(self, source: int, members: Traced) -> list[Any]:
        native = self._natives[source]
        for index, (place, message) in enumerate(members):
            if place is None or place in self.blank or message is self.messages[place]:
                continue
            if message.parts != self.messages[place].parts:
                return write_all([message for _, message in members], self._format)
            native = self._format.with_text(native, index, message.content)
            if self._has_fields:
                marks = {"untrusted": message.untrusted, "written_from": message.written_from}
                native = native.model_copy(update=marks)
        return [native]


def write_all(messages: Sequence[Message], format: MessageFormat[Any]) -> list[Any]:
    natives: list[Any] = []
    for are_results, group in groupby(messages, lambda message: message.role == "tool"):
        if are_results:
            natives += format.write_results(list(group))
        else:
            natives += (native for message in group for native in format.write(message))
    return natives
