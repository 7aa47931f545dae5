"""JSON as editors let people write it."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from ._faults import Unreadable
from ._yaml import parse_yaml, yaml_lines

# Each may be unclosed, so that no match is tried again from a later place.
_STRING = r'("(?:[^"\\]|\\.)*+"?)'
_COMMENT = rf"(?s){_STRING}|//[^\n]*|/\*.*?\*/|(/\*.*)"
_LAST_COMMA = rf"(?s){_STRING}|,(?=\s*+[\]}}])"


def parse_json(text: str) -> Any:
    """The data in a JSON document, or None if it is empty.

    Args:
        text: The document. It may have comments, and a comma after a last item.

    Raises:
        Unreadable: It is not valid, gives a key twice, or is too deep.
    """
    try:
        with suppress(json.JSONDecodeError):
            return json.loads(text, object_pairs_hook=_unique)
        text = _bare(text)
        return json.loads(text, object_pairs_hook=_unique) if text.strip() else None
    except RecursionError:
        raise Unreadable("it is nested too deeply") from None
    except ValueError as error:
        said, line = getattr(error, "msg", "a number is too long"), getattr(error, "lineno", None)
        raise Unreadable.in_text(text, f"not valid JSON: {said}", line) from None
    except Unreadable as twice:
        try:
            parse_yaml(_as_yaml(text), str)
        except Unreadable as located:
            twice.line = located.line if str(located) == str(twice) else None
        raise


def json_lines(text: str) -> Callable[[Sequence[str | int]], int | None]:
    """As `yaml_lines`, for a JSON document.

    Args:
        text: What `parse_json` has read.
    """
    return yaml_lines(_as_yaml(text))


def _as_yaml(text: str) -> str:
    """JSON's parser keeps no lines, and YAML's reads nearly all JSON."""
    return _bare(text).replace("\t", " ")


def _bare(text: str) -> str:
    return re.sub(_LAST_COMMA, _blanked, re.sub(_COMMENT, _blanked, text))


def _blanked(found: re.Match[str]) -> str:
    return found[0] if found.lastindex else re.sub(".", " ", found[0])


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for key, value in pairs:
        if key in mapping:
            raise Unreadable(f"the key {key!r} is given twice; keep one")
        mapping[key] = value
    return mapping
