"""pydantic's findings, in the words of a policy file."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from agent_adapter.authoring import suggestion

from ._errors import Fault, Place
from ._fields import Part
from ._spec import PolicySpec, Section

_WORDING = {
    "missing": "this key is required",
    "model_type": "this must be a mapping of keys to values",
    "list_type": "this must be a list",
    "too_short": "the list is empty: name something, or remove the key",
    "string_too_short": "this is empty: give it a value, or remove the key",
    "bool_parsing": "this must be true or false",
    "bool_type": "this must be true or false",
}


def faults_in(error: ValidationError, data: Any, root: type[Part] = PolicySpec) -> Iterator[Fault]:
    is_by_env = isinstance(data.get("default"), dict)
    for found in error.errors():
        place: Place = found["loc"]
        if place[0] == "default" and root is PolicySpec:  # a union, whose branch is in the place
            if str(place[1]).startswith("dict") != is_by_env:
                continue
            place = (place[0], *place[2:])
        yield Fault(place, _message(found, place, root))


def _message(found: ErrorDetails, place: Place, root: type[Part]) -> str:
    if found["type"] in ("extra_forbidden", "invalid_key"):
        known = _keys_at(place[:-1], root)
        return "unknown key" + (suggestion(str(place[-1]), known) or f"; known: {', '.join(known)}")
    if found["type"] == "literal_error":
        choices = found["ctx"]["expected"]
        hint = suggestion(str(found["input"]), re.findall(r"'([^']+)'", choices))
        return f"{found['input']!r} is not one of {choices}{hint}"
    if found["type"] == "value_error":
        return str(found["ctx"]["error"])
    return _WORDING.get(found["type"]) or found["msg"].replace("Input should", "this must")


def _keys_at(place: Place, part: type[Part]) -> list[str]:
    for key in (step for step in place if isinstance(step, str)):
        part = next(_parts_in(part.model_fields[key].annotation))
    return list(part.model_fields)


def _parts_in(annotation: Any) -> Iterator[type[Part]]:
    if isinstance(annotation, Section):
        yield annotation.model
    elif isinstance(annotation, type) and issubclass(annotation, Part):
        yield annotation
    for inner in get_args(annotation):
        yield from _parts_in(inner)
