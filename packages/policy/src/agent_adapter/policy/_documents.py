"""A policy file as plain data, and the line of any place in it."""

from __future__ import annotations

import json
import re
from bisect import bisect_left
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

from agent_adapter.authoring import printable
from agent_adapter.documents import Unreadable, parse_yaml, yaml_lines
from agent_adapter.files import read_text

from ._errors import LineOf, Place, PolicyError

_JSON_SCALAR = re.compile(r"(?i)true|false|-?(0|[1-9][0-9]{0,99})(\.[0-9]+)?")
_NULLS = ("null", "Null", "NULL", "~")
# Each may be unclosed, so that no match is tried again from a later place.
_STRING = r'("(?:[^"\\]|\\.)*+"?)'
_COMMENT = re.compile(rf"{_STRING}|//[^\n]*|/\*.*?\*/|(/\*.*)", re.S)
_LAST_COMMA = re.compile(rf"{_STRING}|,(?=\s*+[\]}}])", re.S)


def read_document(
    path: Path, *, what: str = "policy", is_typed: bool = False
) -> tuple[Any, LineOf]:
    """A YAML, TOML or JSON file's data, and a function from a path of keys in it to its line.

    YAML's scalars stay text, for a schema to read; with `is_typed`, those without quotes that are
    JSON's numbers and flags are taken as such. Errors call the file a `what`.
    """
    of_yaml = partial(_yaml, is_typed=is_typed)
    readers: dict[str, Callable[[str], tuple[Any, LineOf]]]
    readers = {".yaml": of_yaml, ".yml": of_yaml, ".toml": _toml, ".json": _json}
    if (read := readers.get(path.suffix.lower())) is None:
        raise PolicyError(f"a {what} file's name ends in {', '.join(readers)}; got {path.name!r}")
    text = read_text(path, error=PolicyError)
    try:
        return read(text)
    except RecursionError:
        problem = "it is nested too deeply"
    except Unreadable as error:
        problem = printable(f"line {error.line}: {error}" if error.line else str(error))
    refusal = PolicyError(f"the {what} {path} is refused: {problem}")
    refusal.problems = (problem,)
    raise refusal


def _yaml(text: str, is_typed: bool) -> tuple[Any, LineOf]:
    return parse_yaml(text, _typed if is_typed else _untyped), yaml_lines(text)


def _untyped(scalar: str) -> str | None:
    """It stays text for the schema to read: YAML would take `on` for true, and 007 for 7."""
    return None if scalar in _NULLS else scalar


def _typed(scalar: str) -> Any:
    return json.loads(scalar.lower()) if _JSON_SCALAR.fullmatch(scalar) else _untyped(scalar)


def _blanked(found: re.Match[str]) -> str:
    return found[0] if found.lastindex else re.sub(".", " ", found[0])


def _json(text: str) -> tuple[Any, LineOf]:
    text = _LAST_COMMA.sub(_blanked, _COMMENT.sub(_blanked, text))  # as editors allow
    as_yaml = text.replace(
        "\t", " "
    )  # JSON's parser keeps no lines, and YAML's reads nearly all JSON
    twice: list[str] = []

    def mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        own: dict[str, Any] = {}
        for key, value in pairs:
            twice.extend([key] * (key in own))
            own[key] = value
        return own

    try:
        data = json.loads(text, object_pairs_hook=mapping)
    except ValueError as error:
        said = getattr(error, "msg", "a number is too long")
        raise Unreadable(f"not valid JSON: {said}", getattr(error, "lineno", None)) from None
    if twice:
        parse_yaml(as_yaml, str)  # raises the same, with the line
        raise Unreadable(f"the key {twice[0]!r} is given twice; keep one")
    return data, yaml_lines(as_yaml)


def _toml(text: str) -> tuple[Any, LineOf]:
    import tomllib

    try:
        data = tomllib.loads(text)
    except ValueError as error:
        said = str(error).replace("Cannot overwrite a value", "a key is given twice")
        raise Unreadable(f"not valid TOML: {said}") from None
    lines = text.split("\n")

    @cache
    def through(count: int) -> Any:
        """The data of the first `count` lines, and of those that complete their last value."""
        for end in range(count, len(lines)):
            for closer in ("", "\n]"):
                with suppress(ValueError):
                    return tomllib.loads("\n".join(lines[:end]) + closer)
        return data

    def line_of(place: Place) -> int | None:
        # tomllib keeps no lines: look for the shortest start of the file that has the place.
        while not _has(data, place):
            place = place[:-1]
        counts = range(len(lines) + 1)
        return bisect_left(counts, True, key=lambda count: _has(through(count), place)) or None

    return data or None, line_of  # as in YAML, or an empty policy file would allow everything


def _has(data: Any, place: Place) -> bool:
    for step in place:
        is_item = isinstance(data, list) and isinstance(step, int) and step < len(data)
        if not is_item and not (isinstance(data, dict) and step in data):
            return False
        data = data[step]
    return True
