"""A model's globs and regular expressions. Nobody approves a search, so their cost is bounded."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

import regex

from agent_adapter.errors import ToolError

_MAX_ALTERNATIVES = 256
_MAX_REPEATS = 50_000
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")
_COUNT = re.compile(r"(\)?)\{(\d+)")


class Glob:
    def __init__(self, pattern: str) -> None:
        self._alternatives = [_parts(each) for each in _expanded(pattern)]

    def matches(self, steps: Sequence[str]) -> bool:
        return any(_matches(parts, steps) for parts in self._alternatives)


def compiled(pattern: str) -> regex.Pattern[str]:
    """With `regex`, since nothing can stop `re` once it backtracks."""
    # It writes each repeat out, and a group's count multiplies those inside it.
    counts = [(group, int(n[:9]) or 1) for group, n in _COUNT.findall("".join(pattern.split()))]
    single = sum(n for group, n in counts if not group) or 1
    if single * math.prod(n for group, n in counts if group) > _MAX_REPEATS:
        raise ToolError("the pattern's repeat counts are too large: use + or *")
    try:
        return regex.compile(pattern)
    except regex.error as error:
        raise ToolError(f"pattern is no regular expression: {error}") from None


def _expanded(pattern: str) -> list[str]:
    done, left = [], [pattern]
    while left:
        each = left.pop()
        if found := _BRACES.search(each):
            left += [each[: found.start()] + c + each[found.end() :] for c in found[1].split(",")]
        else:
            done.append(each)
        if len(done) + len(left) > _MAX_ALTERNATIVES:
            raise ToolError(f"the pattern has over {_MAX_ALTERNATIVES} alternatives: use *")
    return done


def _parts(pattern: str) -> list[str]:
    if pattern.startswith("/") or ".." in pattern.split("/"):
        raise ToolError("that pattern is outside the project's folder")
    parts = [part for part in pattern.split("/") if part not in ("", ".")]
    return parts if "/" in pattern else ["**", *parts]


def _matches(parts: Sequence[str], steps: Sequence[str]) -> bool:
    reached = {0}
    for part in parts:
        if part == "**" and reached:
            reached = set(range(min(reached), len(steps) + 1))
        else:
            reached = {n + 1 for n in reached if n < len(steps) and fnmatchcase(steps[n], part)}
    return len(steps) in reached
