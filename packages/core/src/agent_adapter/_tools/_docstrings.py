"""Reading a description and parameter texts from Google, NumPy and Sphinx docstrings."""

from __future__ import annotations

import re
from collections.abc import Iterator
from inspect import cleandoc
from typing import NamedTuple

_PARAMETER_SECTIONS = frozenset(
    {"args", "arguments", "parameters", "params", "other parameters"}
    | {"keyword args", "keyword arguments", "kwargs"}
)
# These speak to a programmer. Notes, warnings and examples may matter to a model, and stay.
_DROPPED_SECTIONS = frozenset({"returns", "return", "yields", "raises", "attributes"})
_KEPT_SECTIONS = frozenset({"note", "notes", "warning", "warnings", "example", "examples"})
_SECTIONS = _PARAMETER_SECTIONS | _DROPPED_SECTIONS | _KEPT_SECTIONS
_SPHINX_PARAMETERS = ("param", "parameter", "arg", "argument", "key", "keyword")
# Left to `re`'s cache: a one-line docstring needs none of them compiled.
_SPHINX_FIELD = r":(\w+)(?:\s+([^:]*?))?\s*:(?!`)(.*)"
_GOOGLE_ENTRY = r"(?:[-*]\s+)?`?\*{0,2}(\w+)`?\s*(?:\(.*?\))?\s*(?::|\s-\s)(.*)"
_NUMPY_ENTRY = r"(\*{0,2}\w+(?:\s*,\s*\*{0,2}\w+)*)\s*(?::.*)?"


class Docstring(NamedTuple):
    """What a docstring says about a tool, and about each parameter."""

    description: str
    parameters: dict[str, str]


def parse_docstring(text: str | None) -> Docstring:
    """Split a docstring of any of the three styles, or of none."""
    lines = cleandoc(text or "").splitlines()
    prose: list[str] = []
    parameters: dict[str, str] = {}
    at = 0
    while at < len(lines):
        line = lines[at].strip()
        title = line.removesuffix(":").lower()
        if _is_underlined(lines, at) and title in _SECTIONS - _KEPT_SECTIONS:
            end = _numpy_end(lines, at)
            if title in _PARAMETER_SECTIONS:
                parameters.update(_numpy_entries(lines[at + 2 : end]))
        elif line.endswith(":") and title in _SECTIONS - _KEPT_SECTIONS:
            end = _google_end(lines, at)
            if title in _PARAMETER_SECTIONS:
                parameters.update(_google_entries(lines[at + 1 : end]))
        elif line.startswith(":") and (field := re.fullmatch(_SPHINX_FIELD, line)):
            end = _sphinx_end(lines, at)
            if field[1] in _SPHINX_PARAMETERS and field[2]:
                parameters[field[2].split()[-1]] = _joined([field[3], *lines[at + 1 : end]])
        else:
            end = at + 1
            if line or (prose and prose[-1]):
                prose.append(lines[at].rstrip())
        at = end
    return Docstring("\n".join(prose).strip(), parameters)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _joined(lines: list[str]) -> str:
    return " ".join(filter(None, map(str.strip, lines)))


def _is_underlined(lines: list[str], at: int) -> bool:
    below = lines[at + 1].strip() if at + 1 < len(lines) else ""
    return bool(lines[at].strip()) and len(below) >= 3 and not below.strip("-=")


def _numpy_end(lines: list[str], at: int) -> int:
    return next((i for i in range(at + 2, len(lines)) if _is_underlined(lines, i)), len(lines))


def _indented_end(lines: list[str], at: int) -> int:
    margin = _indent(lines[at])
    rest = range(at + 1, len(lines))
    return next((i for i in rest if lines[i].strip() and _indent(lines[i]) <= margin), len(lines))


def _google_end(lines: list[str], at: int) -> int:
    end = _indented_end(lines, at)
    if _joined(lines[at + 1 : end]):
        return end
    # Entries level with their title, as when it is the first line and they lost their indent.
    for index in range(end, len(lines)):
        line = lines[index].strip()
        if line.endswith(":") and line[:-1].lower() in _SECTIONS:
            return index
        starts_paragraph = line and index > end and not lines[index - 1].strip()
        if starts_paragraph and not _indent(lines[index]) and not re.fullmatch(_GOOGLE_ENTRY, line):
            return index
    return len(lines)


def _sphinx_end(lines: list[str], at: int) -> int:
    end = _indented_end(lines, at)
    # A wrapped line is often not indented.
    while end < len(lines) and lines[end - 1].strip() and not lines[end].lstrip().startswith(":"):
        end += 1
    return end


def _entries(lines: list[str], pattern: str) -> Iterator[tuple[re.Match[str], list[str]]]:
    """Each line at the margin that matches `pattern`, with the lines that continue it."""
    margin = next((_indent(line) for line in lines if line.strip()), 0)
    entries: list[tuple[re.Match[str], list[str]]] = []
    for line in lines:
        if _indent(line) <= margin and (head := re.fullmatch(pattern, line.strip())):
            entries.append((head, []))
        elif entries:
            entries[-1][1].append(line)
    return iter(entries)


def _google_entries(lines: list[str]) -> Iterator[tuple[str, str]]:
    for head, rest in _entries(lines, _GOOGLE_ENTRY):
        yield head[1], _joined([head[2], *rest])


def _numpy_entries(lines: list[str]) -> Iterator[tuple[str, str]]:
    for head, rest in _entries(lines, _NUMPY_ENTRY):
        for name in head[1].split(","):
            yield name.strip(" *"), _joined(rest)
