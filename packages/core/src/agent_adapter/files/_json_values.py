"""JSON values one after another: a single document, or one on each line."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

# An object that starts on its line and is not indented on the next.
_ONE_LINE = re.compile(r"\{[^\n]+(?:\Z|\n(?![ \t]))")
_SLIPS = {"`": "Markdown fence", "/": "comment", "]": "last comma", "}": "last comma"}


def json_values(
    text: str,
    *,
    error: Callable[[str], Exception],
    decoder: json.JSONDecoder | None = None,
    ignoring: str = "",
) -> Iterator[tuple[int, Any]]:
    """Each value in `text`, with the line that it starts on.

    Args:
        text: As `read_text` gives it.
        error: Makes the exception for a message that starts with the line at fault.
        decoder: For hooks of your own.
        ignoring: What may stand between values, besides white space.
    """
    decode = (decoder or json.JSONDecoder()).raw_decode
    next_value = re.compile(rf"[^\s{re.escape(ignoring)}]").search
    line, at, end = 1, 0, 0
    while found := next_value(text, end):
        line, at = line + text.count("\n", at, found.start()), found.start()
        try:
            value, end = decode(text, at)
        except (ValueError, RecursionError) as fault:
            # A line that is cut short is only noticed on the next.
            where = line if _ONE_LINE.match(text, at) else getattr(fault, "lineno", line)
            why = getattr(fault, "msg", fault)
            stop = getattr(fault, "pos", at)
            slip = _SLIPS.get(text[stop : stop + 1])
            if slip and (slip != "last comma" or text[:stop].rstrip().endswith(",")):
                why = f"remove the {slip}"
            raise error(f"line {where}: this is not JSON: {why}") from None
        yield line, value
