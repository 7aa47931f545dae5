"""Arguments as frameworks hand them over."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pydantic_core import from_json

CUT_OFF_KEY = "agent_adapter_cut_off"
"""The only argument of a call that was cut off, in place of what a framework would make up."""


def is_unfinished(text: object) -> bool:
    """Whether `text` opens an object and stops before its end.

    Args:
        text: A model's argument text.
    """
    if not isinstance(text, str) or not (text := text.strip()).startswith("{"):
        return False
    try:
        from_json(text.encode("utf-8", "replace"))
    except ValueError as error:
        return str(error).startswith("EOF") or "}" not in text
    return False


def by_name(names: Iterable[str], args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments of a direct call, with those given by position under their `names`.

    Args:
        names: The tool's parameters, in order.
        args: The values that were given by position.
        kwargs: Those that were given by name.

    Raises:
        TypeError: There are too many, or one was given twice.
    """
    leading = list(names)[: len(args)]
    if len(leading) < len(args) or kwargs.keys() & leading:
        raise TypeError(f"the tool takes each of these arguments once: {list(names)}")
    return dict(zip(leading, args, strict=True)) | dict(kwargs)
