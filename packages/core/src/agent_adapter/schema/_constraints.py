"""The keywords that constrain one value without a subschema."""

from __future__ import annotations

import json
import math
import operator
import re
import warnings
from collections.abc import Iterator
from fractions import Fraction
from functools import lru_cache
from typing import Any

from ._values import identity
from ._walk import Schema

_MAX_CHOICES_SHOWN = 30
_BOUNDS = (
    ("minimum", operator.ge, "greater than or equal to"),
    ("maximum", operator.le, "less than or equal to"),
    ("exclusiveMinimum", operator.gt, "greater than"),
    ("exclusiveMaximum", operator.lt, "less than"),
)
_SIZES = {
    "string": ("Length", "String", "characters"),
    "array": ("Items", "List", "items"),
    "object": ("Properties", "Object", "keys"),
}


@lru_cache(maxsize=1024)
def compile_pattern(pattern: str) -> re.Pattern[str] | None:
    """The regular expression, or None when it uses syntax that Python lacks."""
    try:
        with warnings.catch_warnings(action="ignore"):  # "possible nested set"
            return re.compile(pattern)
    except (re.error, OverflowError):
        return None


def wrong_choice(node: Schema, value: Any) -> str:
    """The message for a value that `const` or `enum` excludes, else an empty string."""
    if "const" in node and identity(value) != identity(node["const"]):
        return f"Input should be {json.dumps(node['const'], ensure_ascii=False)}"
    choices = node.get("enum")
    if choices is None or (isinstance(value, str) and value in choices):
        return ""
    if identity(value) in map(identity, choices):
        return ""
    shown = json.dumps(choices[:_MAX_CHOICES_SHOWN], ensure_ascii=False)[1:-1]
    return f"Input should be one of {shown}{', ...' if len(choices) > _MAX_CHOICES_SHOWN else ''}"


def broken_constraints(node: Schema, value: Any, kind: str) -> Iterator[str]:
    """A message for each bound, length or pattern that `value`, of JSON type `kind`, breaks."""
    if kind in ("integer", "number"):
        for keyword, holds, words in _BOUNDS:
            if keyword in node and not holds(value, node[keyword]):
                yield f"Input should be {words} {node[keyword]}"
        if "multipleOf" in node and not _is_multiple(value, node["multipleOf"]):
            yield f"Input should be a multiple of {node['multipleOf']}"
    elif kind in _SIZES:
        keyword, subject, unit = _SIZES[kind]
        if len(value) < (least := node.get(f"min{keyword}", 0)):
            yield f"{subject} should have at least {least} {unit}"
        if len(value) > (most := node.get(f"max{keyword}", math.inf)):
            yield f"{subject} should have at most {most} {unit}"
    if kind == "string" and "pattern" in node:
        pattern = compile_pattern(node["pattern"])
        if pattern and not pattern.search(value):
            yield f"String should match pattern '{pattern.pattern}'"
    if kind == "array" and node.get("uniqueItems") and len(set(map(identity, value))) < len(value):
        yield "List should have no repeated items"


def _is_multiple(value: float, step: float) -> bool:
    # Either reading will do: 0.3 is a multiple of 0.1 in decimal, though not in binary.
    if Fraction(str(value)) % Fraction(str(step)) == 0:
        return True
    try:
        return (value / step).is_integer() if isinstance(step, float) else value % step == 0
    except OverflowError:
        return Fraction(value) % Fraction(step) == 0
