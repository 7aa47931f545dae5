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
from agent_adapter.documents import Unreadable, json_lines, parse_json, parse_yaml, yaml_lines
from agent_adapter.files import read_text

from ._errors import LineOf, Place, PolicyError

_JSON_SCALAR = re.compile(r"(?i)true|false|-?(0|[1-9][0-9]{0,99})(\.[0-9]+)?")
_NULLS = ("null", "Null", "NULL", "~")


def read_document(
    path: Path, *, what: str = "policy", is_typed: bool = False
) -> tuple[Any, LineOf]:
    """Read a YAML, TOML or JSON file.

    It returns the data, and a function from a path of keys in it to its line.

    Args:
        path: The file.
        what: What errors call the file.
        is_typed: Whether YAML's unquoted numbers and flags are taken as such. Otherwise every
            scalar stays text, for a schema to read.

    Raises:
        PolicyError: The file cannot be read. The message names the line and the cause.
    """
    of_yaml = partial(_yaml, is_typed=is_typed)
    readers: dict[str, Callable[[str], tuple[Any, LineOf]]]
    readers = {".yaml": of_yaml, ".yml": of_yaml, ".toml": _toml, ".json": _json}
    if (read := readers.get(path.suffix.lower().replace(".jsonc", ".json"))) is None:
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


def _json(text: str) -> tuple[Any, LineOf]:
    return parse_json(text), json_lines(text)


def _toml(text: str) -> tuple[Any, LineOf]:
    import tomllib

    try:
        data = tomllib.loads(text)
    except ValueError as error:
        said = str(error).replace("Cannot overwrite a value", "a key is given twice")
        said, _, place = said.partition(" (at line ")
        line = int(place.partition(",")[0]) if place else None
        raise Unreadable.in_text(text, f"not valid TOML: {said}", line) from None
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
