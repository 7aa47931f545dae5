"""The values of conditions, and how they compare and add up."""

from __future__ import annotations

import operator
import re
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Context, Decimal, DecimalException
from typing import Any

from pydantic import TypeAdapter

from .._errors import ConditionError

NUMBER, TEXT, FLAG, NULL = "a number", "a text", "true or false", "null"
LIST, OBJECT, TIME, DURATION, OTHER = "a list", "an object", "a time", "a duration", "another value"

SIGNS: dict[str, Callable[[Any, Any], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_KINDS: dict[type, str] = {
    **dict.fromkeys((int, float, Decimal), NUMBER),
    str: TEXT,
    bool: FLAG,
    type(None): NULL,
    list: LIST,
    dict: OBJECT,
    datetime: TIME,
    timedelta: DURATION,
}
# How a `Decimal` arrives in JSON, which has no such type.
_DECIMAL = re.compile(r"[-+]?[0-9]{1,64}(\.[0-9]{1,64})?([eE][+-]?[0-9]{1,3})?")
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_SPAN = re.compile(r"([0-9]{1,9}(?:\.[0-9]{1,9})?) ?([smhdw])")
_ISO_SPAN = TypeAdapter(timedelta)
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
# Decimal, so that 0.1 + 0.2 is 0.3, as it is in money.
EXACT = Context(prec=120, Emax=9999, Emin=-9999)
_DECIMAL_SIGNS = {
    "+": EXACT.add,
    "-": EXACT.subtract,
    "*": EXACT.multiply,
    "/": EXACT.divide,
    "%": EXACT.remainder,
}
_TIME_SIGNS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}


class Undecided(ConditionError):
    """The answer depends on something that is not known. The message never holds a value."""

    is_passing = False
    """A fact failed, so asking again may give an answer."""


class Need(Exception):
    """Evaluation needs something that has to be fetched: await `fetch()`, and evaluate again."""

    def __init__(self, fetch: Callable[[], Awaitable[None]]) -> None:
        self.fetch = fetch


@dataclass(frozen=True, slots=True)
class Unknown:
    """In an object: a field that could not be worked out. Reading it is undecided."""

    why: str


class Partial(list[Any]):
    """A list that may have more items than these, so it can only show what it does hold."""

    def __init__(self, items: Iterable[Any], doubt: Undecided | str) -> None:
        super().__init__(items)
        self.doubt = Undecided(doubt) if isinstance(doubt, str) else doubt


def kind_of(value: Any) -> str:
    if (kind := _KINDS.get(type(value))) is not None:
        is_odd = kind == NUMBER and (value.is_nan() if type(value) is Decimal else value != value)
        return OTHER if is_odd else kind
    if isinstance(value, Mapping):
        return OBJECT
    return LIST if isinstance(value, Sequence) and not isinstance(value, str | bytes) else OTHER


def as_number(value: Any) -> Decimal | None:
    kind = kind_of(value)
    if kind == NUMBER:
        return Decimal(repr(value) if type(value) is float else value)
    return Decimal(value) if kind == TEXT and _DECIMAL.fullmatch(value) else None


def as_time(value: Any) -> datetime | None:
    """A time with no zone is in UTC, and a day alone is its first moment."""
    if type(value) is str and _DATE.match(value):
        with suppress(ValueError):
            value = datetime.fromisoformat(value)
    if not isinstance(value, datetime):
        return None
    return value if value.utcoffset() is not None else value.replace(tzinfo=UTC)


def as_duration(value: Any) -> timedelta | None:
    if type(value) is str and (found := _SPAN.fullmatch(value)):
        with suppress(OverflowError):
            return timedelta(seconds=float(found[1]) * _SECONDS[found[2]])
    if type(value) is str and value.startswith(("P", "-P")):  # how a `timedelta` arrives in JSON
        with suppress(ValueError):
            return _ISO_SPAN.validate_python(value)
    return value if isinstance(value, timedelta) else None


def compare(first: Any, sign: str, second: Any) -> bool | None:
    """None where the two cannot be compared."""
    is_equality, kinds = sign in ("==", "!="), {kind_of(first), kind_of(second)}
    if is_equality and (first is None or second is None):
        return SIGNS[sign](first, second)
    if OTHER in kinds or Partial in (type(first), type(second)):
        return None
    if is_equality and kinds in ({LIST}, {OBJECT}):
        is_same = _are_same(first, second)
        return None if is_same is None else is_same == (sign == "==")
    if is_equality and kinds in ({TEXT}, {FLAG}):
        return SIGNS[sign](first, second)
    # Two texts that hold numbers or times are in the order of those: '1000' is above '500'.
    for kind, read in ((NUMBER, as_number), (TIME, as_time), (DURATION, as_duration)):
        if kinds <= {kind, TEXT} and None not in (pair := (read(first), read(second))):
            return SIGNS[sign](*pair)
    return SIGNS[sign](first, second) if kinds == {TEXT} else None


def contains(whole: Any, part: Any) -> bool | None:
    kind = kind_of(whole)
    if kind in (TEXT, OBJECT):
        return part in whole if isinstance(part, str) else None
    if kind != LIST:
        return None
    is_sure = not isinstance(whole, Partial)
    for item in whole:
        if answer := compare(part, "==", item):
            return True
        is_sure = is_sure and answer is not None
    return False if is_sure else None


def calculate(first: Any, sign: str, second: Any) -> Any:
    """None where the two cannot be joined by `sign`."""
    try:
        numbers = as_number(first), as_number(second)
        if numbers[0] is not None and numbers[1] is not None:
            return _DECIMAL_SIGNS[sign](numbers[0], numbers[1])
        if sign == "+" and type(first) is type(second) is list:
            return first + second
        left, right = (
            _for_time(value, number) for value, number in zip((first, second), numbers, strict=True)
        )
        result = _TIME_SIGNS[sign](left, right)
    except (DecimalException, ArithmeticError, TypeError, KeyError, ValueError):
        return None
    return result


def _for_time(value: Any, number: Decimal | None) -> Any:
    if number is not None:
        return float(number)
    return duration if (duration := as_duration(value)) is not None else as_time(value)


def _are_same(first: Any, second: Any) -> bool | None:
    if len(first) != len(second) or (isinstance(first, Mapping) and first.keys() != second.keys()):
        return False
    keys = first.keys() if isinstance(first, Mapping) else range(len(first))
    answers = [compare(first[key], "==", second[key]) for key in keys]
    return False if False in answers else None if None in answers else True
