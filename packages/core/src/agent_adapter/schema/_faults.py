"""What is wrong with a value, and where, in words that never repeat the value."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import Literal, NamedTuple

from ._names import shorten, suggestion

Path = tuple[str | int, ...]

ANY_KEY = "*"
"""Stands in a path for a key of a map, because such a key is data."""
MAX_LISTED = 100
_MAX_NAMES_SHOWN = 30


class Fault(NamedTuple):
    """One thing that is wrong."""

    path: Path
    message: str
    kind: Literal["", "unknown", "choice", "boolean"] = ""
    known: tuple[str, ...] = ()
    """For an unknown key, those that are allowed."""


def unknown_key(key: str, known: Collection[str]) -> Fault:
    """The fault of a key that its object does not have."""
    return Fault((key,), "Unknown argument", "unknown", tuple(known))


def describe(faults: Iterable[Fault]) -> list[dict[str, str]]:
    """The faults as `field` and `message`, without repeats and cut to a readable number."""
    distinct = list(dict.fromkeys(faults))
    errors = [{"field": _field(f.path), "message": _message(f)} for f in distinct[:MAX_LISTED]]
    if len(distinct) > MAX_LISTED:
        errors.append({"field": "", "message": "and more"})
    return errors


def _field(path: Path) -> str:
    return ".".join(shorten(str(step)) for step in path)


def _message(fault: Fault) -> str:
    if fault.kind != "unknown":
        return fault.message
    expected = ", ".join(fault.known[:_MAX_NAMES_SHOWN]) or "none"
    hint = suggestion(str(fault.path[-1]), fault.known)
    return fault.message + (hint or f"; expected: {expected}")
