"""pydantic's errors, reworded so that no part of a value survives in them."""

from __future__ import annotations

from collections.abc import Container, Iterator
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails, PydanticKnownError

from agent_adapter.schema._faults import ANY_KEY, Fault, Path

_REJECTED = "Input was rejected by a validator of the tool"
# Context that comes from the input, or from an exception that saw it.
_TAINTED = ("error", "encoding_error", "attribute")
_CUT = "\0"


def validation_faults(
    error: ValidationError, data: Any, properties: Container[str], schema_faults: list[Fault]
) -> Iterator[Fault]:
    """The faults in `error`.

    Args:
        error: What pydantic raised.
        data: What it was validating.
        properties: Every property name in the schema; any other key is data.
        schema_faults: The schema's own findings, which are clearer for a union: pydantic
            reports on every branch, and the schema on the one that was meant.
    """
    by_prefix: dict[Path, list[Fault]] = {}
    for fault in schema_faults:
        for length in range(1, len(fault.path) + 1):
            by_prefix.setdefault(fault.path[:length], []).append(fault)
    reported: set[Path] = set()
    for detail in error.errors(include_url=False, include_input=False):
        path, union = _locate(detail, data, properties)
        if union is None or union not in by_prefix:
            yield Fault(path, _message(detail))
        elif union not in reported:
            reported.add(union)
            yield from by_prefix[union]


def _locate(
    detail: ErrorDetails, data: Any, properties: Container[str]
) -> tuple[Path, Path | None]:
    """The error's path without the labels of union branches, and the path of the first union."""
    path: list[str | int] = []
    union = None
    location = detail["loc"]
    for position, step in enumerate(location, 1):
        if isinstance(data, dict) and step in data:
            known = str(step) in properties or detail["type"] == "extra_forbidden"
            path.append(step if known else ANY_KEY)
            data = data[step]
        elif isinstance(data, list) and isinstance(step, int) and step < len(data):
            path.append(step)
            data = data[step]
        elif position == len(location) and detail["type"].startswith("missing"):
            path.append(step)
        elif union is None:
            union = tuple(path)
    return tuple(path), union


def _message(detail: ErrorDetails) -> str:
    kind: Any = detail["type"]
    context = detail.get("ctx") or {}
    if kind in ("value_error", "assertion_error"):
        return _REJECTED
    if kind == "union_tag_invalid":
        return f"{context['discriminator']} should be one of {context['expected_tags']}"
    if kind == "timezone_offset":
        return f"Input should have a timezone offset of {context['tz_expected']} seconds"
    # Worded afresh from the type, because a custom error's own text can hold anything.
    clean = {key: _CUT if key in _TAINTED else value for key, value in context.items()}
    try:
        message = PydanticKnownError(kind, clean or None).message()
    except (KeyError, TypeError):
        return f"{_REJECTED} ({kind})"
    return message.partition(_CUT)[0].rstrip(" ,:'")
