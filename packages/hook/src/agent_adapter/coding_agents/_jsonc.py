"""Adding to and taking from JSON text, while its comments and layout stay as they are."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

Place = Sequence[str | int]
_COMMENT = re.compile(r'("(?:[^"\\]|\\.)*+"?)|//[^\n]*|/\*.*?\*/|(/\*.*)', re.DOTALL)
_BETWEEN = re.compile(r"[\s,:]*")
_decode = json.JSONDecoder().raw_decode


class _Member(NamedTuple):
    key: str | int
    start: int
    value: int
    end: int


def without_comments(text: str) -> str:
    """With blanks in their place, so that all else is where it was."""
    return _COMMENT.sub(lambda at: at[0] if at.lastindex else re.sub(".", " ", at[0]), text)


def added(text: str, place: Place, value: Any, key: str | None = None) -> str:
    """`text` with `value` last in the list at `place`, or under `key` in the object there."""
    opening, members = _container(bare := without_comments(text), place)
    found = re.search(r"^[ \t]+(?=\")", bare, re.MULTILINE)
    step = found[0] if found else "  "
    outer, inner = (f"\n{step * depth}" for depth in (len(place), len(place) + 1))
    named = "" if key is None else f"{json.dumps(key)}: "
    item = inner + named + json.dumps(value, indent=step).replace("\n", inner)
    if members:
        return f"{text[: members[-1].end]},{item}{text[members[-1].end :]}"
    rest = text[opening + 1 :]
    return text[: opening + 1] + item + outer * rest.startswith(("]", "}")) + rest


def removed(text: str, place: Place) -> str:
    """`text` without the value at `place`."""
    opening, members = _container(bare := without_comments(text), place[:-1])
    at = max(index for index, member in enumerate(members) if member.key == place[-1])
    _, start, _, end = members[at]
    if len(members) > 1:
        comma = bare.index(",", members[at - 1].end if at else end)
        text = text[:comma] + text[comma + 1 :]
        start, end = (start - 1, end - 1) if at else (start, end)
    head, rest = text[:start], text[end:]
    if len(members) == 1 and not head[opening + 1 :].strip() and rest.lstrip()[0] in "]}":
        return head.rstrip() + rest.lstrip()
    # The line break after a comment has to stay.
    follows_comment = len(without_comments(head).rstrip()) < len(head.rstrip())
    return (head if follows_comment else head.rstrip()) + rest


def _container(bare: str, place: Place) -> tuple[int, list[_Member]]:
    """Where the list or object at `place` opens, and what it holds."""
    opening = len(bare) - len(bare.lstrip())
    for step in place:
        opening = {member.key: member.value for member in _members(bare, opening)}[step]
    return opening, _members(bare, opening)


def _members(bare: str, opening: int) -> list[_Member]:
    members: list[_Member] = []
    end = opening + 1
    while bare[start := _next(bare, end)] not in "]}":
        key, after = _decode(bare, start) if bare[opening] == "{" else (len(members), start)
        end = _decode(bare, value := _next(bare, after))[1]
        members.append(_Member(key, start, value, end))
    return members


def _next(bare: str, at: int) -> int:
    return _BETWEEN.match(bare, at).end()  # type: ignore[union-attr]
