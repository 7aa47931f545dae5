"""A script's values on their way out, to a tool or to the model.

A list may hold one part many times over, so a value that is small in the script can be endless
as JSON. Each is copied within a size first.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import date, time, timedelta
from decimal import Decimal
from pathlib import PurePath
from typing import Any
from uuid import UUID

from agent_adapter.authoring import to_jsonable, to_text
from agent_adapter.errors import ToolError

from ._runtime import ScriptEnd

_MAX_ARGUMENT_CHARS = 4 << 20
_MAX_DEPTH = 128
_CUT = " [cut at {} characters]"
_WRITTEN_AS_TEXT = (date, time, timedelta, Decimal, PurePath, UUID)


def as_arguments(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """As JSON. What has no JSON is refused, or the tool would act on a placeholder."""
    copier = _Copier(_MAX_ARGUMENT_CHARS)
    copied = copier.copy(arguments)
    if copier.room < 0:
        raise ToolError(
            f"the arguments are too large: the limit is {_MAX_ARGUMENT_CHARS >> 20} MiB"
        )
    if copier.misfit:
        raise ToolError(f"arguments must be JSON values, and one holds {copier.misfit}")
    return dict(to_jsonable(copied))


def report(end: ScriptEnd, printed: str, most: int) -> str:
    """What the model is told of a script that has ended."""
    told: dict[str, Any] = {"printed": printed} if printed else {}
    if (error := end.error) is not None:
        if len(error) > most:  # a traceback names its cause last
            last = error.rstrip().rpartition("\n")[2][: most // 2]
            error = f"{cut(error, most - len(last))}\n{last}"
        return to_text({**told, "error": error})
    copier = _Copier(most)
    text = to_text(value := to_jsonable(copier.copy(end.value)))
    if copier.room < 0 or len(text) > most:
        value = text[:most] + _CUT.format(most)
    return to_text({**told, "value": value})


def cut(text: str, most: int) -> str:
    return text if len(text) <= most else text[:most] + _CUT.format(most)


class _Copier:
    """Copies the start of a value, until it has about `room` characters."""

    def __init__(self, room: int) -> None:
        self.room, self.misfit = room, ""
        self._copies: dict[int, tuple[Any, int]] = {}

    def copy(self, value: Any, depth: int = 0) -> Any:
        if not isinstance(value, Mapping | list | tuple | set | frozenset):
            self.misfit = self.misfit or _misfit(value)
            self.room -= _least_length(value)
            return value
        if (known := self._copies.get(id(value))) is not None and known[1] <= self.room:
            self.room -= known[1]
            return known[0]
        before = self.room
        copied = self._copy_items(value, depth)
        self._copies[id(value)] = copied, before - self.room
        return copied

    def _copy_items(self, value: Collection[Any], depth: int) -> Any:
        self.room -= 1
        if depth == _MAX_DEPTH:
            self.misfit = "values that are nested too deeply"
            return None
        if isinstance(value, Mapping):
            pairs = self._while_room(value.items())
            return {to_text(self.copy(k, depth + 1)): self.copy(v, depth + 1) for k, v in pairs}
        items = tuple(self.copy(item, depth + 1) for item in self._while_room(value))
        return frozenset(items) if isinstance(value, set | frozenset) else items

    def _while_room(self, items: Iterable[Any]) -> Iterator[Any]:
        for item in items:
            if self.room < 0:
                return
            yield item
            self.room -= 1


def _least_length(value: Any) -> int:
    if isinstance(value, int):
        return value.bit_length() // 4 or 1
    return len(value) if isinstance(value, str | bytes) else 1


def _misfit(value: Any) -> str:
    if isinstance(value, bytes):
        with suppress(UnicodeDecodeError):
            value = value.decode()
    match value:
        case bytes():
            return "bytes that are not UTF-8"
        case float() if not math.isfinite(value):
            return "a number that is not finite"
        case int() if to_jsonable(value) != value:
            return "a number with too many digits"
    is_plain = value is None or isinstance(value, (str, int, float, *_WRITTEN_AS_TEXT))
    return "" if is_plain else "an object: pass a dict of its fields"
