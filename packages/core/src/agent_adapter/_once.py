"""Keeping a warning from repeating on every call."""

from __future__ import annotations

from collections.abc import Hashable

_MAX_REMEMBERED = 1024


class Once:
    """Remembers subjects, and starts afresh when it holds too many."""

    def __init__(self) -> None:
        self._seen: dict[Hashable, object] = {}

    def is_new(self, subject: Hashable) -> bool:
        """True the first time that it is asked about `subject`, from any thread.

        Args:
            subject: What is to happen only once, such as a warning's text.
        """
        if len(self._seen) > _MAX_REMEMBERED:
            self._seen.clear()
        mark = object()
        return self._seen.setdefault(subject, mark) is mark
