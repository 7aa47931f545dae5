"""Finding files and lines, as a model asks for it."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator

from agent_adapter.errors import ToolError

from ._folder import MAX_FILE_BYTES, Folder
from ._paging import page
from ._patterns import Glob, compiled
from ._text import decoded, lines

_MAX_FOUND = 200
_MAX_NAMED = 5
_SEARCH_S = 10.0


class Search:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder

    def glob(self, pattern: str, path: str = ".") -> str:
        """List the files whose path matches a pattern.

        Args:
            pattern: Such as `src/**/*.{js,ts}`; without a slash, a name at any depth.
            path: The folder to look in.
        """
        return page(self._matching(pattern, path), _MAX_FOUND, "narrow the pattern") or "no files"

    def grep(self, pattern: str, path: str = ".", files: str = "*") -> str:
        """Find the lines of text files that match a regular expression.

        Args:
            pattern: Python's syntax; begin with (?i) to ignore case.
            path: The file or folder to look in.
            files: Only those that match this glob, such as `*.py`.
        """
        missed: list[str] = []
        try:
            found = self._hits(pattern, self._matching(files, path), missed)
            shown = page(found, _MAX_FOUND, "narrow the search") or "no matches"
        except TimeoutError:
            raise ToolError("the search took too long: simplify it, or narrow it") from None
        if missed:
            named = ", ".join(missed[:_MAX_NAMED]) + (" and more" if missed[_MAX_NAMED:] else "")
            shown += (
                f"\n[not searched, being over {MAX_FILE_BYTES >> 20} MiB or unreadable: {named}]"
            )
        return shown

    def _hits(self, pattern: str, names: Iterable[str], missed: list[str]) -> Iterator[str]:
        wanted, deadline = compiled(pattern), time.monotonic() + _SEARCH_S
        for name in names:
            if time.monotonic() >= deadline:
                raise TimeoutError
            try:
                text = decoded(self._folder.read(name))
            except ToolError:
                missed.append(name)
                continue
            for number, line in enumerate(lines(text.body) if text else (), 1):
                if (left := deadline - time.monotonic()) <= 0:
                    raise TimeoutError
                if wanted.search(line, timeout=left, concurrent=True):
                    yield f"{name}:{number}:{line}"

    def _matching(self, pattern: str, path: str) -> Iterator[str]:
        wanted = Glob(pattern.removeprefix(f"{self._folder.root}/"))
        depth = len(self._folder.inside(path).parts)
        for name in self._folder.files(path):
            steps = name.split("/")
            if wanted.matches(steps[depth:] or steps[-1:]):
                yield name
