"""A file's bytes as text, and back in the way that the file was saved."""

from __future__ import annotations

import codecs
import json
from dataclasses import dataclass

_MARK = "\ufeff"


@dataclass(frozen=True, slots=True)
class Text:
    body: str = ""
    """With the file's own line ends, and no byte order mark."""
    codec: str = "utf-8"
    is_big_endian: bool = False

    def saved(self, body: str) -> bytes:
        if self.codec == "utf-8":
            return body.encode()
        body = body.removeprefix(_MARK)
        # Left to itself, Python writes the machine's byte order.
        if self.is_big_endian:
            return (_MARK + body).encode(f"{self.codec}-be")
        return body.encode(self.codec)


def decoded(data: bytes) -> Text | None:
    """None for a binary file. Bytes that are not text in its encoding become U+FFFD."""
    codec = json.detect_encoding(data)
    body = data.decode(codec, "replace")
    # A byte order in the name was guessed from NUL bytes, and not read from a mark.
    if "\0" in body or codec.endswith(("-le", "-be")):
        return None
    return Text(body, codec, data.startswith((codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)))


def lines(text: str) -> list[str]:
    # Not `splitlines`, whose numbers differ from an editor's after a form feed.
    return plain(text).removesuffix("\n").split("\n") if text else []


def plain(text: str) -> str:
    return text.replace("\r\n", "\n")


def with_crlf(text: str) -> str:
    return plain(text).replace("\n", "\r\n")
