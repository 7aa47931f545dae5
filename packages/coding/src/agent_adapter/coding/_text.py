"""A file's bytes as text, and back in the way that the file was saved."""

from __future__ import annotations

from dataclasses import dataclass

_MARK = "\ufeff"
# The mark of UTF-32-LE begins with that of UTF-16-LE, so it comes first.
_MARKED = ("utf-8", "utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")


@dataclass(frozen=True, slots=True)
class Text:
    body: str = ""
    """With the file's own line ends, and no byte order mark."""
    codec: str = "utf-8"
    mark: str = ""
    is_exact: bool = True
    """False when some bytes could not be decoded, so that saving it would damage them."""

    def saved(self, body: str) -> bytes:
        return (self.mark + body.removeprefix(self.mark)).encode(self.codec)


def decoded(data: bytes) -> Text | None:
    """None for a binary file."""
    marked = next((codec for codec in _MARKED if data.startswith(_MARK.encode(codec))), None)
    codec, mark = (marked, _MARK) if marked else ("utf-8", "")
    body = data.decode(codec, "replace")
    if "\0" in body:
        return None
    return Text(body.removeprefix(mark), codec, mark, body.encode(codec) == data)


def lines(text: str) -> list[str]:
    # Not `splitlines`, whose numbers differ from an editor's after a form feed.
    return plain(text).removesuffix("\n").split("\n") if text else []


def plain(text: str) -> str:
    return text.replace("\r\n", "\n")


def with_crlf(text: str) -> str:
    return plain(text).replace("\n", "\r\n")
