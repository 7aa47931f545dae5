"""A policy file as plain data, and the line of any place in it."""

from __future__ import annotations

import json
import re
from bisect import bisect_left
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, NoReturn

import yaml

from agent_adapter.authoring import printable
from agent_adapter.files import read_text

from ._errors import LineOf, Place, PolicyError

MAX_VALUES = 1_000_000
_JSON_SCALAR = re.compile(r"(?i)true|false|-?(0|[1-9][0-9]{0,99})(\.[0-9]+)?")
_NULLS = ("null", "Null", "NULL", "~")
# Each may be unclosed, so that no match is tried again from a later place.
_STRING = r'("(?:[^"\\]|\\.)*+"?)'
_COMMENT = re.compile(rf"{_STRING}|//[^\n]*|/\*.*?\*/|(/\*.*)", re.S)
_LAST_COMMA = re.compile(rf"{_STRING}|,(?=\s*+[\]}}])", re.S)


class _Unreadable(Exception):
    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(f"line {line}: {message}" if line else message)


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
        problem = "it is nested too deeply, or an alias holds itself"
    except _Unreadable as error:
        problem = printable(str(error))
    refusal = PolicyError(f"the {what} {path} is refused: {problem}")
    refusal.problems = (problem,)
    raise refusal


def _yaml(text: str, is_typed: bool) -> tuple[Any, LineOf]:
    root = _composed(text)
    return _YamlData(is_typed).of(root) if root else None, partial(_line_in, root)


def _composed(text: str) -> yaml.Node | None:
    try:
        root: yaml.Node | None = yaml.compose(text, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        said = ", ".join(filter(None, [error.context, error.problem]))
        hint = "; put a glob that starts with * in quotes" * ("alias" in said)
        hint += "; indent with spaces, not tabs" * ("'\\t'" in said)
        raise _Unreadable(
            f"not valid YAML: {said}{hint}", mark.line + 1 if mark else None
        ) from None
    except yaml.YAMLError as error:
        line = text.count("\n", 0, getattr(error, "position", 0)) + 1
        raise _Unreadable("YAML does not allow a control character here", line) from None
    return root


class _YamlData:
    """Scalars stay text for the schema to read: YAML would take `on` for true, and 007 for 7."""

    def __init__(self, is_typed: bool = False) -> None:
        self._values, self._is_typed = 0, is_typed

    def of(self, node: yaml.Node) -> Any:
        self._values += 1
        if self._values > MAX_VALUES:
            raise _Unreadable(f"with its aliases written out it has over {MAX_VALUES} values")
        if not node.tag.startswith("tag:yaml.org,2002:") or "python" in node.tag:
            _refuse(
                f"the tag {node.tag} means nothing here; quote a value that starts with !", node
            )
        if isinstance(node, yaml.ScalarNode):
            if self._is_typed and node.style is None and _JSON_SCALAR.fullmatch(node.value):
                return json.loads(node.value.lower())
            return None if node.style is None and node.value in _NULLS else node.value
        if isinstance(node, yaml.SequenceNode):
            return [self.of(item) for item in node.value]
        own: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                _refuse("a key must be a name", key)
            if key.value in own:
                _refuse(f"the key {key.value!r} is given twice; keep one", key)
            own[key.value] = self.of(value)
        merged = own.pop("<<", [])
        for base in merged if isinstance(merged, list) else [merged]:
            if not isinstance(base, dict):
                _refuse("<< takes a mapping, or a list of them", node)
            own = base | own
        return own


def _refuse(message: str, node: yaml.Node) -> NoReturn:
    raise _Unreadable(message, node.start_mark.line + 1)


def _line_in(node: yaml.Node | None, place: Place) -> int | None:
    """The line of `place`, or of the nearest thing around it that the file has."""
    line = None
    for step in place:
        if isinstance(node, yaml.MappingNode):
            found = next((pair for pair in node.value if pair[0].value == step), None)
        elif isinstance(node, yaml.SequenceNode) and isinstance(step, int):
            found = (node.value[step],) * 2
        else:
            found = None
        if found is None:
            break
        line, node = found[0].start_mark.line + 1, found[1]
    return line


def _blanked(found: re.Match[str]) -> str:
    return found[0] if found.lastindex else re.sub(".", " ", found[0])


def _json(text: str) -> tuple[Any, LineOf]:
    text = _LAST_COMMA.sub(_blanked, _COMMENT.sub(_blanked, text))  # as editors allow

    @cache
    def nodes() -> yaml.Node | None:
        # JSON's parser keeps no lines, and YAML's reads nearly all JSON.
        with suppress(_Unreadable):
            return _composed(text.replace("\t", " "))
        return None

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
        raise _Unreadable(f"not valid JSON: {said}", getattr(error, "lineno", None)) from None
    if twice:
        if (root := nodes()) is not None:
            _YamlData().of(root)
        raise _Unreadable(f"the key {twice[0]!r} is given twice; keep one")
    return data, lambda place: _line_in(nodes(), place)


def _toml(text: str) -> tuple[Any, LineOf]:
    import tomllib

    try:
        data = tomllib.loads(text)
    except ValueError as error:
        said = str(error).replace("Cannot overwrite a value", "a key is given twice")
        raise _Unreadable(f"not valid TOML: {said}") from None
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
