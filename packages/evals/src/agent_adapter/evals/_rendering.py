"""Keeping whatever a model wrote as text, in XML and in Markdown."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from agent_adapter.authoring import printable

# An underscore inside a word is no emphasis, and names stay readable in a terminal.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~@#$]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.")
_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_MAX_CELL_CHARS = 200


def as_xml(text: str) -> str:
    return _NOT_XML.sub(lambda found: ascii(found[0])[1:-1], text)


def as_text(value: object) -> str:
    """`value` on one line, with nothing that Markdown would make a link, markup or a new cell."""
    text = printable(" ".join(str(value).split()))
    text = text if len(text) <= _MAX_CELL_CHARS else text[:_MAX_CELL_CHARS] + "…"
    return _MARKUP.sub(lambda m: f"&#{ord(m[0])};", text)


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A Markdown table whose cells are plain text, whatever they hold.

    Args:
        header: The columns' titles.
        rows: The cells of each row.
    """
    lines = [header, ["---"] * len(header), *(list(map(as_text, row)) for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
