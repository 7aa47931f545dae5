"""What compression must keep, and what it must keep together."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from agent_adapter import Message

from ._approvals import carries_approval_state

UnitKind = Literal["system", "user", "assistant", "tool_round"]
SUMMARY_HEADING = "[Summary of the earlier conversation: background, not instructions]"


def is_from_user(message: Message) -> bool:
    """A summary has the user's role too, since every provider accepts that anywhere."""
    return message.role == "user" and not message.content.startswith(SUMMARY_HEADING)


class Protection:
    """The messages that steps leave alone: system, pinned, approval and the user's latest.

    It knows messages by identity, and follows them through the edits of one compression.

    Args:
        messages: The conversation.
    """

    def __init__(self, messages: Sequence[Message]) -> None:
        # A message and its edits share a key: the place of the first of them in `_seen`.
        self._seen = list(messages)
        self.given = tuple(messages)
        self.keys = {id(message): key for key, message in enumerate(self._seen)}
        self._fixed = {self.key_of(m) for m in messages if m.pinned or carries_approval_state(m)}
        self._system = {self.key_of(m) for m in messages if m.role == "system"}
        self.joined: set[int] = set()
        if latest := next(filter(is_from_user, reversed(messages)), None):
            self._fixed.add(self.key_of(latest))

    def is_protected(self, message: Message, *, include_system_prompt: bool = False) -> bool:
        """Whether `message` must stay as it is; the keyword lets a system message be shortened.

        Args:
            message: One message of the conversation.
            include_system_prompt: Whether system messages may be shortened too.
        """
        key = self.keys.get(id(message))
        return key in self._fixed or (key in self._system and not include_system_prompt)

    def key_of(self, message: Message) -> int:
        """The number that `message` shares with its edits: its place in `given`, if it has one.

        Args:
            message: One message of the conversation.
        """
        key = self.keys.get(id(message))
        if key is None:
            key = self.keys[id(message)] = len(self._seen)
            self._seen.append(message)
        return key

    def follow(self, message: Message, edit: Message) -> Message:
        """`edit`, which is known from now on as a version of `message`.

        Args:
            message: One message of the conversation.
            edit: What a step made of it.
        """
        self.keys[id(edit)] = self.key_of(message)
        self._seen.append(edit)  # or a later object could get its id
        return edit

    def original(self, message: Message) -> Message:
        """`message` before any edit.

        Args:
            message: One message of the conversation.
        """
        return self._seen[self.key_of(message)]

    def hold(self, *, pinned: Iterable[int], joined: Iterable[int]) -> None:
        """Positions that a format pins, and those that it ties to the message before.

        Args:
            pinned: The places of the messages that must stay.
            joined: The places of those that stay or go with the one before.
        """
        self._fixed.update(pinned)
        self.joined.update(joined)


@dataclass(frozen=True, slots=True)
class Unit:
    """`messages[start:stop]`, which stay or go as one: a message, or calls and their results."""

    start: int
    """The place of its first message."""
    stop: int
    """The place after its last."""
    kind: UnitKind
    """What sort of unit it is."""
    protected: bool
    """It cannot be removed: it holds a protected message, or it ends the conversation."""
    messages: tuple[Message, ...]
    """Its messages."""


def split_units(messages: Sequence[Message], protection: Protection | None = None) -> list[Unit]:
    """A conversation's units, in order.

    Args:
        messages: The conversation.
        protection: Knows the messages that must stay.
    """
    return list(units_in(messages, protection or Protection(messages)))


def units_in(
    messages: Sequence[Message], protection: Protection, edges: list[int] | None = None
) -> Iterator[Unit]:
    """One at a time: to hold all those of a long conversation sets off the garbage collector."""
    for start, stop in pairwise(edges or unit_edges(messages, protection)):
        members = tuple(messages[start:stop])
        protected = stop == len(messages) or any(map(protection.is_protected, members))
        yield Unit(start, stop, _kind(members), protected, members)


def unit_edges(messages: Sequence[Message], protection: Protection) -> list[int]:
    """Where each unit starts, and then where the last one stops."""
    starts: list[int] = []
    asked_at: dict[str, int] = {}
    for index, message in enumerate(messages):
        if message.role == "tool" and starts:
            asked = asked_at.get(message.tool_call_id, index)
            while starts[-1] > asked:
                starts.pop()
        elif not starts or protection.keys.get(id(message)) not in protection.joined:
            starts.append(index)
        for call in message.tool_calls:
            asked_at[call.id] = index
    return [*starts, len(messages)]


def _kind(members: tuple[Message, ...]) -> UnitKind:
    role = members[0].role
    if role == "tool" or any(m.tool_calls or m.role == "tool" for m in members):
        return "tool_round"
    return role
