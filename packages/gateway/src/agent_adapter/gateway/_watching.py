"""Noticing that files have changed."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

POLL_S = 0.25


class Watch:
    def __init__(self, paths: Iterable[Path]) -> None:
        self._known = self._latest = {path: _stamp(path) for path in paths}

    def follow(self, paths: Iterable[Path]) -> None:
        self._known = {path: self._known.get(path) or _stamp(path) for path in paths}

    def has_changed(self) -> bool:
        """True once for each change, when two looks agree: half a policy can be a valid one."""
        earlier, self._latest = self._latest, {path: _stamp(path) for path in self._known}
        if self._latest == self._known or self._latest != earlier:
            return False
        self._known = self._latest
        return True


def _stamp(path: Path) -> tuple[int, ...] | None:
    try:
        found = path.stat()
    except OSError:
        return None
    return found.st_ino, found.st_mtime_ns, found.st_size
