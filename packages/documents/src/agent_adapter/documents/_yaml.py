"""YAML as plain data.

PyYAML's own loaders follow YAML 1.1, where `on` is true and `2024-01-01` is a date, and its
fast one overflows the C stack on deep input. So the data is built here from the parser's events.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import yaml

from ._faults import Unreadable

_MAX_DEPTH = 200
_MAX_BYTES = 16 * 1024 * 1024
_MAX_SLOW_CHARACTERS = 1024 * 1024
_STANDARD = "tag:yaml.org,2002:"
_TYPED = {_STANDARD + name for name in ("int", "float", "bool", "null")}
# What a value counts for beside its text, so that aliases of empty lists add up too.
_OVERHEAD = 8
_HINTS = {
    r"^ *\t": "indent with spaces, not tabs",
    r"^ *(//|/\*)": "remove the comment; in YAML one starts with #",
}
_GLOB_HINT = "put a glob that starts with * in quotes"
_Lines = dict[str | int, tuple[int, "_Lines"]]


def parse_yaml(
    text: str,
    unquoted: Callable[[str], Any],
    *,
    max_bytes: int = _MAX_BYTES,
    last_key_wins: bool = False,
) -> Any:
    """The dicts, lists and scalars in a YAML document, or None if it is empty.

    Args:
        text: The document.
        unquoted: Gives the value of a scalar without quotes. Keys and quoted scalars are text.
        max_bytes: The most that aliases may expand it to. An alias shares its anchor's value.
        last_key_wins: Accept a key that is given twice.

    Raises:
        Unreadable: It is not valid, has a tag of its own, or is too large or too deep.
    """
    return _read(text, lambda: _Builder(unquoted, max_bytes, last_key_wins)).data()


def yaml_lines(text: str) -> Callable[[Sequence[str | int]], int | None]:
    """A function from a path of keys to its line, or that of the nearest thing around it.

    Args:
        text: The document, which is parsed only when a line is asked for.
    """

    @cache
    def lines() -> _Lines:
        with suppress(Unreadable):
            return _read(text, lambda: _Builder(str, keeps_lines=True)).lines()
        return {}

    def line_of(place: Sequence[str | int]) -> int | None:
        line, inner = None, lines()
        for step in place:
            if step not in inner:
                break
            line, inner = inner[step]
        return line

    return line_of


def _read(text: str, builder: Callable[[], _Builder]) -> _Builder:
    try:
        try:
            return builder().read(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        except (yaml.YAMLError, UnicodeError):
            if len(text) > _MAX_SLOW_CHARACTERS:
                raise
            # libyaml refuses some valid YAML, such as a tab at the start of a block's text.
            return builder().read(text, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        line = mark.line + 1 if mark else None
        said = ", ".join(filter(None, [error.context, error.problem]))
        said += f"; {_GLOB_HINT}" * ("alias" in said)
        raise Unreadable.in_text(text, f"not valid YAML: {said}", line, _HINTS) from None
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        line = text.count("\n", 0, at) + 1 if (at := getattr(error, "position", 0)) else None
        raise Unreadable("not valid YAML: it holds a control character", line) from None


class _Open:
    """A list or mapping whose end has not come yet."""

    __slots__ = ("anchor", "key", "line", "lines", "size_before", "value")

    def __init__(self, value: Any, anchor: str | None, size_before: int, line: int) -> None:
        self.value, self.anchor, self.size_before, self.line = value, anchor, size_before, line
        self.key: tuple[str, int] | None = None
        self.lines: _Lines = {}


class _Builder:
    def __init__(
        self,
        unquoted: Callable[[str], Any],
        max_bytes: int = _MAX_BYTES,
        last_key_wins: bool = False,
        keeps_lines: bool = False,
    ) -> None:
        self._unquoted, self._max_bytes = unquoted, max_bytes
        self._last_key_wins, self._keeps_lines = last_key_wins, keeps_lines
        self._documents = _Open([], None, 0, 1)

    def data(self) -> Any:
        return self._documents.value[0] if self._documents.value else None

    def lines(self) -> _Lines:
        return self._documents.lines[0][1] if self._documents.value else {}

    def read(self, text: str, parser: Any) -> _Builder:
        stack, size = [self._documents], 0
        anchors: dict[str | None, tuple[Any, int, _Lines]] = {}
        for event in yaml.parse(text, parser):
            line, top = event.start_mark.line + 1 if event.start_mark else 0, stack[-1]
            lines: _Lines = {}
            if tag := getattr(event, "tag", None):
                _check_tag(tag, line)
            if isinstance(event, yaml.ScalarEvent):
                is_key = isinstance(top.value, dict) and top.key is None
                is_text = is_key or (tag not in _TYPED if tag else event.style)
                value = event.value if is_text else self._unquoted(event.value)
                size += len(event.value) + _OVERHEAD
                anchors[event.anchor] = value, len(event.value) + _OVERHEAD, lines
            elif isinstance(event, yaml.CollectionStartEvent):
                if len(stack) > _MAX_DEPTH:
                    raise Unreadable(
                        f"it is nested deeper than the limit of {_MAX_DEPTH} levels", line
                    )
                empty: Any = {} if isinstance(event, yaml.MappingStartEvent) else []
                stack.append(_Open(empty, event.anchor, size, line))
                size += _OVERHEAD
                continue
            elif isinstance(event, yaml.CollectionEndEvent):
                value, lines, line = _merged(stack.pop()), top.lines, top.line
                anchors[top.anchor] = value, size - top.size_before, lines
            elif isinstance(event, yaml.AliasEvent):
                if event.anchor not in anchors:
                    if any(each.anchor == event.anchor for each in stack):
                        raise Unreadable("an alias holds itself", line)
                    unknown = f"the alias *{event.anchor} has no anchor above it"
                    raise Unreadable(f"{unknown}; {_GLOB_HINT}", line)
                value, expanded, lines = anchors[event.anchor]
                if (size := size + expanded) > self._max_bytes:
                    limit = f"the limit of {self._max_bytes} bytes"
                    raise Unreadable(
                        f"with its aliases written out it is larger than {limit}", line
                    )
            else:
                continue
            self._add(stack[-1], value, line, lines)
        return self

    def _add(self, parent: _Open, value: Any, line: int, lines: _Lines) -> None:
        step: str | int
        if parent is self._documents:
            if value in (None, ""):
                return
            if parent.value:
                raise Unreadable("a second YAML document starts here; keep a single document", line)
        if isinstance(parent.value, list):
            step = len(parent.value)
            parent.value.append(value)
        elif parent.key is not None:
            (step, line), parent.key = parent.key, None
            parent.value[step] = value
        elif not isinstance(value, str):
            raise Unreadable("a key must be a name; quote a value that starts with {", line)
        elif value in parent.value and not self._last_key_wins:
            raise Unreadable(f"the key {value!r} is given twice; keep one", line)
        else:
            parent.key = value, line
            return
        if self._keeps_lines:
            parent.lines[step] = line, lines


def _check_tag(tag: str, line: int) -> None:
    if tag != "!" and (not tag.startswith(_STANDARD) or "python" in tag):
        raise Unreadable(
            f"the tag {tag} means nothing here; quote a value that starts with !", line
        )


def _merged(ended: _Open) -> Any:
    if isinstance(value := ended.value, dict) and "<<" in value:
        bases = value.pop("<<")
        for base in bases if isinstance(bases, list) else [bases]:
            if not isinstance(base, dict):
                raise Unreadable("<< takes a mapping, or a list of them", ended.line)
            value = base | value
    return value
