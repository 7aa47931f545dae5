"""Why a text could not be read."""

from __future__ import annotations

import re
from typing import Self

_PASTED = {
    r"^```": "remove the Markdown fence",
    r"^(?:<{7}|={7}|>{7})": "resolve the merge conflict",
    "\xa0": "replace the no-break spaces with plain ones",
}


class Unreadable(Exception):
    """A text cannot be read as data.

    Args:
        problem: What is wrong with it.
        line: Where, counted from 1, if that is known.
    """

    def __init__(self, problem: str, line: int | None = None) -> None:
        super().__init__(problem)
        self.line = line

    @classmethod
    def in_text(
        cls, text: str, problem: str, line: int | None, hints: dict[str, str] | None = None
    ) -> Self:
        """A parser's complaint, with the fix for what pasting has left near its line.

        Args:
            text: What was parsed.
            problem: What the parser said.
            line: Where it stopped.
            hints: More fixes, each under a regular expression that shows the need for it.
        """
        near = "\n".join(text.split("\n", line)[max(line - 3, 0) : line]) if line else ""
        signs = _PASTED | (hints or {})
        fixes = [fix for sign, fix in signs.items() if re.search(sign, near, re.M)]
        return cls("; ".join([problem, *fixes]), line)
