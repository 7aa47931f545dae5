"""Working out which message each of a step's results came from."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence

from agent_adapter import Message

from ._units import Protection

_EDGE = 16


def _shape(message: Message) -> Hashable:
    return message.role, message.tool_call_id, tuple(call.id for call in message.tool_calls)


# From the surest sign to the weakest; None says nothing about a message.
_SIGNS: tuple[Callable[[Message], Hashable], ...] = (
    lambda m: m.content,
    lambda m: m.content[:_EDGE] or None,
    lambda m: m.content[-_EDGE:] or None,
    lambda m: True if m.tool_calls or m.role == "tool" else None,
)


def match(
    before: Sequence[Message], after: Sequence[Message], protection: Protection
) -> list[int | None]:
    """For each message of `after`, its position in `before`; None for a new one."""
    # Chained by number, since one object may be in `before` twice and a list for each is slow.
    first: dict[int, int] = {}
    again: dict[int, int] = {}
    for index in reversed(range(len(before))):
        key = protection.key_of(before[index])
        if key in first:
            again[index] = first[key]
        first[key] = index
    found: list[int | None] = []
    for message in after:
        key = protection.keys.get(id(message), -1)
        found.append(place := first.get(key))
        if place is not None and place in again:
            first[key] = again[place]
    if None in found:
        _match_by_place(before, after, found)
        for sign in _SIGNS:
            _match_by_sign(before, after, found, sign)
    return found


def _match_by_place(
    before: Sequence[Message], after: Sequence[Message], found: list[int | None]
) -> None:
    """Between two known messages, a run of the same shapes as before is a run of edits."""
    last, last_place = -1, -1
    for index, place in enumerate([*found, len(before)]):
        if place is None:
            continue
        if index - last == place - last_place > 1:
            old, new = before[last_place + 1 : place], after[last + 1 : index]
            if list(map(_shape, old)) == list(map(_shape, new)):
                found[last + 1 : index] = range(last_place + 1, place)
        last, last_place = index, place


def _match_by_sign(
    before: Sequence[Message],
    after: Sequence[Message],
    found: list[int | None],
    sign: Callable[[Message], Hashable],
) -> None:
    if None not in found:
        return
    taken = set(found)
    wanted = {sign(m) for m, place in zip(after, found, strict=True) if place is None} - {None}
    free: dict[Hashable, deque[int]] = defaultdict(deque)
    for place, message in enumerate(before):
        if place not in taken and sign(message) in wanted:
            free[_shape(message), sign(message)].append(place)
    # From the end, because steps drop the oldest.
    for index in reversed(range(len(after))):
        if found[index] is None and (same := free.get((_shape(after[index]), sign(after[index])))):
            found[index] = same.pop()
