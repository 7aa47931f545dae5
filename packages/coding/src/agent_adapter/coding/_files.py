"""Reading and changing files, as a model asks for it."""

from __future__ import annotations

import re
import threading
from contextlib import suppress
from typing import Annotated

from pydantic import Field

from agent_adapter.errors import ToolError

from ._folder import Folder
from ._paging import page
from ._text import Text, decoded, lines, plain, with_crlf

Count = Annotated[int, Field(ge=1)]


class Files:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._writing = threading.Lock()

    def read_file(self, path: str, start: Count = 1, limit: Count = 500) -> str:
        """Read a text file, with a number and a tab before each line.

        Args:
            path: From the project's folder.
            start: The first line to show.
            limit: The most lines to show.
        """
        found = lines(self._read(path).body)
        numbered = (f"{n}\t{line}" for n, line in enumerate(found[start - 1 :], start))
        total = f"the file has {len(found)} lines"
        return page(numbered, limit, f"{total}; pass start for more") or f"[{total}]"

    def write_file(self, path: str, content: str) -> str:
        """Create a file and its folders, or replace all of a file.

        Args:
            path: From the project's folder.
            content: The whole text.
        """
        with self._writing:
            old = Text()
            with suppress(ToolError):
                old = self._read(path)
            if 0 < old.body.count("\r\n") == old.body.count("\n"):  # the model saw plain ends
                content = with_crlf(content)
            self._folder.write(path, old.saved(content))
        return f"wrote {len(lines(content))} lines"

    def edit_file(self, path: str, old: str, new: str, replace_all: bool = False) -> str:
        """Replace a piece of a file.

        Args:
            path: From the project's folder.
            old: The exact text, without line numbers, and enough of it to occur only once.
            new: What takes its place.
            replace_all: Replace every occurrence.
        """
        if not old:
            raise ToolError("old is empty; to create a file, use write_file")
        with self._writing:
            text = self._read(path)
            body, count = _replaced(text.body, old, new, replace_all)
            self._folder.write(path, text.saved(body))
        return f"replaced {count}"

    def _read(self, path: str) -> Text:
        text = decoded(data := self._folder.read(path))
        if text is None or text.saved(text.body) != data:  # saving would damage it
            raise ToolError("the file is not UTF-8 text: use the shell")
        return text


def _replaced(body: str, old: str, new: str, replace_all: bool) -> tuple[str, int]:
    """The model saw plain line ends, so `old` matches either kind, and `new` takes its line's."""
    seen, old = plain(body), plain(old)
    if (first := seen.find(old)) < 0:
        raise ToolError("old is not in the file: read it again, and copy the text exactly")
    if not replace_all and seen.find(old, first + 1) >= 0:
        count = max(2, seen.count(old))  # which misses those that overlap
        raise ToolError(f"old occurs {count} times: add lines around it, or set replace_all")
    if seen == body:
        return body.replace(old, new), body.count(old)

    def fitted(found: re.Match[str]) -> str:
        end = body.find("\n", found.start())
        end = body.rfind("\n") if end < 0 else end
        return with_crlf(new) if body[end - 1 : end] == "\r" else new

    return re.subn("\r?\n".join(map(re.escape, old.split("\n"))), fitted, body)
