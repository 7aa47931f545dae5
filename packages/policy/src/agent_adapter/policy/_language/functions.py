"""The functions of conditions that take plain values."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from functools import cmp_to_key
from operator import attrgetter
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from . import places
from .case import Case
from .values import (
    DURATION,
    FLAG,
    LIST,
    NUMBER,
    OBJECT,
    TEXT,
    TIME,
    Partial,
    Undecided,
    as_duration,
    as_number,
    as_time,
    compare,
    kind_of,
)

_TEXTS = (TEXT, LIST)


class Function(NamedTuple):
    run: Callable[..., Any]
    """Takes the case, and then the arguments."""
    gives: str | None
    takes: tuple[tuple[str, ...], ...] = ()
    """The kinds that each argument may have."""
    optional: tuple[str, ...] = ()
    """The names of further arguments, which are texts."""


def whole(items: Sequence[Any]) -> Sequence[Any]:
    if isinstance(items, Partial):
        raise items.doubt
    return items


def _read(value: Any, read: Callable[[Any], Any], what: str) -> Any:
    if (found := read(value)) is None:
        raise Undecided(f"the value is not {what}")
    return found


def _texts(value: Any) -> Sequence[str]:
    texts = [value] if isinstance(value, str) else whole(value)
    if not all(isinstance(text, str) for text in texts):
        raise Undecided("a pattern is not a text")
    return texts


def _now(case: Case, zone: str = "") -> datetime:
    try:
        return datetime.fromtimestamp(case.now(), ZoneInfo(zone) if zone else UTC)
    except Undecided:
        raise
    except (KeyError, ValueError, OSError):
        raise Undecided("the time zone is unknown") from None


def _date(case: Case, value: Any) -> datetime:
    if kind_of(value) != NUMBER:
        return _read(value, as_time, "a date in ISO 8601")  # type: ignore[no-any-return]
    return datetime.fromtimestamp(float(value), UTC)


def _span(unit: str) -> Function:
    return Function(lambda _, count: timedelta(**{unit: float(count)}), DURATION, ((NUMBER,),))


def ordered(case: Case, items: Sequence[Any]) -> list[Any]:
    def order(first: Any, second: Any) -> int:
        case.spend(1)
        if (is_below := compare(first, "<", second)) is None:
            raise Undecided("the items cannot be put in order")
        return -1 if is_below else 0

    return sorted(whole(items), key=cmp_to_key(order))


def _distinct(case: Case, items: Sequence[Any]) -> list[Any]:
    """In order, so that two of them are equal when they have the same items."""
    listed = ordered(case, items)
    return [
        item for at, item in enumerate(listed) if not at or not compare(listed[at - 1], "==", item)
    ]


def _zip(case: Case, first: Sequence[Any], second: Sequence[Any]) -> list[Any]:
    if len(whole(first)) != len(whole(second)):
        raise Undecided("the lists differ in length")
    case.spend(len(first))
    return [list(pair) for pair in zip(first, second, strict=True)]


def _sql(case: Case, query: str, dialect: str = "") -> Any:
    from .sql import analyse

    return analyse(query, dialect)


def _shell(case: Case, command: str | Sequence[str]) -> Any:
    from .shell import analyse

    return analyse(command if isinstance(command, str) else list(_texts(command)))


def _as_typed(case: Case, command: str) -> Any:
    from .typed import analyse

    return analyse(command)


FUNCTIONS = {
    "caller": Function(lambda case: case.caller(), OBJECT),
    "state": Function(lambda case: case.state(), OBJECT),
    "now": Function(_now, TIME, optional=("zone",)),
    "len": Function(lambda _, items: len(whole(items)), NUMBER, ((LIST, TEXT, OBJECT),)),
    "abs": Function(lambda _, n: _read(n, as_number, NUMBER).copy_abs(), NUMBER, ((NUMBER, TEXT),)),
    "number": Function(lambda _, n: _read(n, as_number, NUMBER), NUMBER, ((NUMBER, TEXT),)),
    "lower": Function(lambda _, text: text.lower(), TEXT, ((TEXT,),)),
    "set": Function(_distinct, LIST, ((LIST,),)),
    "sorted": Function(ordered, LIST, ((LIST,),)),
    "zip": Function(_zip, LIST, ((LIST,), (LIST,))),
    "values": Function(lambda _, fields: list(fields.values()), LIST, ((OBJECT,),)),
    "date": Function(_date, TIME, ((TEXT, TIME, NUMBER),)),
    "duration": Function(
        lambda _, text: _read(text, as_duration, "a duration such as '24h'"),
        DURATION,
        ((TEXT, DURATION),),
    ),
    **{unit: _span(unit) for unit in ("days", "hours", "minutes")},
    "under": Function(
        lambda case, path, folders, base="": places.is_under(
            path, _texts(folders), base, case.folder
        ),
        FLAG,
        ((TEXT,), _TEXTS),
        ("base",),
    ),
    "host_in": Function(
        lambda _, url, hosts: places.is_host_in(url, _texts(hosts)), FLAG, ((TEXT,), _TEXTS)
    ),
    "matches": Function(
        lambda _, text, globs: places.does_match(text, _texts(globs)), FLAG, ((TEXT,), _TEXTS)
    ),
    "sql": Function(_sql, OBJECT, ((TEXT,),), ("dialect",)),
    "shell": Function(_shell, OBJECT, (_TEXTS,)),
    "as_typed": Function(_as_typed, OBJECT, ((TEXT,),)),
}
FOLDS = ("sum", "min", "max", "any", "all")
"""They take a generator an item at a time."""
BUILT_IN = frozenset({*FUNCTIONS, *FOLDS, "calls"})
OF_THE_CALL = frozenset({"caller", "state", "now", "calls"})
"""With facts, the functions whose value does not follow from their arguments."""
TIME_FIELDS: dict[str, Callable[[datetime], Any]] = {
    **{name: attrgetter(name) for name in ("year", "month", "day", "hour", "minute")},
    "weekday": datetime.weekday,
    "date": lambda at: at.date().isoformat(),
}
DURATION_FIELDS = {"days": 86400, "hours": 3600, "minutes": 60, "seconds": 1}
