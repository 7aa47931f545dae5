"""Arguments between the store and a reviewer, with nothing hidden and no digit lost."""

from __future__ import annotations

import json
from collections import Counter
from decimal import Decimal, InvalidOperation
from typing import Any

from agent_adapter.integrations.base.serving import RequestInvalid, decode_json

# Letters and marks that are printable to Python, and that a browser draws as nothing.
_BLANK = {
    *"\u034f\u115f\u1160\u17b4\u17b5\u2800\u3164\uffa0",
    *map(chr, (*range(0x180B, 0x1810), *range(0xFE00, 0xFE10), *range(0xE0100, 0xE01F0))),
}


class LongDecimal(str):
    """A JSON number as it was written, since a float would round it."""


def legible(value: Any, *, indent: int | None = 2) -> str:
    """JSON that hides nothing: a browser would round long numbers and obey direction marks."""
    text = json.dumps(value, indent=indent, ensure_ascii=False)
    hidden = (c for c in set(text) if c != "\n" and (c in _BLANK or not c.isprintable()))
    return text.translate({ord(c): json.dumps(c)[1:-1] for c in hidden})


def decode_exactly(body: bytes) -> Any:
    """`decode_json`, with a `LongDecimal` where that would round, and no key given twice."""
    decode_json(body)
    return json.loads(body, parse_float=_number, object_pairs_hook=_object)


def _number(text: str) -> float | LongDecimal:
    return float(text) if _is_kept(text, float(text)) else LongDecimal(text)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(whole := dict(pairs)) < len(pairs):
        ((twice, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise RequestInvalid((twice[:80], "it is given twice; keep one"))
    return whole


def _is_kept(written: object, kept: float) -> bool:
    try:
        return Decimal(str(written)) in (Decimal(repr(kept)), Decimal(kept))
    except InvalidOperation:  # it is no number, so validation has the say
        return True


def exactly(typed: Any, like: Any, path: str) -> Any:
    """`typed`, unless a number in it would be rounded on its way to a value such as `like`.

    A decimal argument is stored as text, so there a long number is passed on as text.
    """
    if isinstance(typed, dict):
        known = like if isinstance(like, dict) else {}
        return {key: exactly(item, known.get(key), f"{path}.{key}") for key, item in typed.items()}
    if isinstance(typed, list):
        items = like if isinstance(like, list) and like else [None]
        return [
            exactly(item, items[min(place, len(items) - 1)], f"{path}.{place}")
            for place, item in enumerate(typed)
        ]
    if isinstance(typed, LongDecimal) and isinstance(like, str):
        return str(typed)
    is_rounded = isinstance(like, float) and type(typed) in (int, str) and not _fits_float(typed)
    if is_rounded or isinstance(typed, LongDecimal):
        fix = "write fewer" if isinstance(like, float) else "write fewer, or put it in quotes"
        raise RequestInvalid((path[:200], f"it would be rounded, as it has too many digits; {fix}"))
    return typed


def _fits_float(typed: int | str) -> bool:
    try:
        return _is_kept(typed, float(typed))
    except ValueError:
        return True
    except OverflowError:
        return False
