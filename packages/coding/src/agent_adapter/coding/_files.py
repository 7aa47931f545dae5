"""Reading, searching and changing files, as a model asks for it."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Annotated

import regex
from pydantic import Field

from agent_adapter.errors import ToolError

from ._folder import Folder

_MAX_CHARS = 40_000
_MAX_LINE = 2000
_MAX_FOUND = 200
_SEARCH_S = 10.0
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
        lines = _lines(self._folder.read(path))
        numbered = (f"{n}\t{line}" for n, line in enumerate(lines[start - 1 :], start))
        total = f"the file has {len(lines)} lines"
        return _page(numbered, limit, f"{total}; pass start for more") or f"[{total}]"

    def write_file(self, path: str, content: str) -> str:
        """Create a file and its folders, or replace all of a file.

        Args:
            path: From the project's folder.
            content: The whole text.
        """
        with self._writing:
            self._folder.write(path, content)
        return f"wrote {len(_lines(content))} lines"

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
            text = self._folder.read(path)
            if 0 < text.count("\r\n") == text.count("\n"):  # the model saw plain line ends
                old, new = (s.replace("\r\n", "\n").replace("\n", "\r\n") for s in (old, new))
            if not (count := text.count(old)):
                raise ToolError("old is not in the file: read it again, and copy the text exactly")
            if count > 1 and not replace_all:
                raise ToolError(
                    f"old occurs {count} times: add lines around it, or set replace_all"
                )
            self._folder.write(path, text.replace(old, new))
        return f"replaced {count}"

    def glob(self, pattern: str, path: str = ".") -> str:
        """List the files whose path matches a pattern.

        Args:
            pattern: Such as `src/**/*.py`; one without a slash matches names at any depth.
            path: The folder to look in.
        """
        return _page(self._matching(pattern, path), _MAX_FOUND, "narrow the pattern") or "no files"

    def grep(self, pattern: str, path: str = ".", files: str = "*") -> str:
        """Find the lines of text files that match a regular expression.

        Args:
            pattern: Python's syntax; begin with (?i) to ignore case.
            path: The file or folder to look in.
            files: Only those that match this glob, such as `*.py`.
        """
        try:
            found = self._hits(pattern, self._matching(files, path))
            return _page(found, _MAX_FOUND, "narrow the search") or "no matches"
        except regex.error as error:
            raise ToolError(f"pattern is no regular expression: {error}") from None
        except TimeoutError:
            raise ToolError("the search took too long: simplify it, or narrow it") from None

    def _hits(self, pattern: str, names: Iterable[str]) -> Iterator[str]:
        # `regex`, since nothing can stop `re` once it backtracks, and nobody approves a search.
        wanted, deadline = regex.compile(pattern), time.monotonic() + _SEARCH_S
        for name in names:
            try:
                text = self._folder.read(name)
            except ToolError:
                continue
            for number, line in enumerate(_lines(text), 1):
                if (left := deadline - time.monotonic()) <= 0:
                    raise TimeoutError
                if wanted.search(line, timeout=left, concurrent=True):
                    yield f"{name}:{number}:{line}"

    def _matching(self, pattern: str, path: str) -> Iterator[str]:
        pattern = pattern.removeprefix(f"{self._folder.root}/")
        if pattern.startswith("/") or ".." in pattern.split("/"):
            raise ToolError("that pattern is outside the project's folder")
        parts = [part for part in pattern.split("/") if part not in ("", ".")]
        parts = parts if "/" in pattern else ["**", *parts]
        depth = len(self._folder.inside(path).parts)
        for name in self._folder.files(path):
            steps = name.split("/")
            if _matches(parts, steps[depth:] or steps[-1:]):
                yield name


def _matches(parts: Sequence[str], steps: Sequence[str]) -> bool:
    reached = {0}
    for part in parts:
        if part == "**" and reached:
            reached = set(range(min(reached), len(steps) + 1))
        else:
            reached = {n + 1 for n in reached if n < len(steps) and fnmatchcase(steps[n], part)}
    return len(steps) in reached


def _lines(text: str) -> list[str]:
    # Not `splitlines`, whose numbers differ from an editor's after a form feed.
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []


def _page(lines: Iterable[str], limit: int, advice: str) -> str:
    shown: list[str] = []
    size = 0
    for line in lines:
        if len(shown) == limit or size > _MAX_CHARS:
            shown.append(f"[cut: {advice}]")
            break
        shown.append(line if len(line) <= _MAX_LINE else f"{line[:_MAX_LINE]} [line cut]")
        size += len(shown[-1])
    return "\n".join(shown)
