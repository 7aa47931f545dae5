"""What the calls of one run share."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Mapping
from typing import Any


class RunState:
    """A run's marks and counters, which a parked call stores and a resume restores.

    Marks are only added and counters only grow, so restoring them can never loosen a limit.
    """

    __slots__ = ("_calls", "_gates", "_key", "_parked", "counters", "lock", "marks")

    def __init__(self, key: tuple[str, str] | None = None) -> None:
        self.marks: set[str] = set()
        self.counters: dict[str, float] = {}
        self.lock = threading.Lock()
        """Hold it to read and then change a mark or a counter; never across an `await`."""
        self._key = key
        self._calls: dict[str, Any] = {}
        self._parked: dict[str, list[str]] | None = None
        self._gates: dict[tuple[str, int], Any] = {}

    def restore(self, marks: Iterable[str], counters: Mapping[str, float]) -> None:
        """Merge in what another process knew of this run."""
        with self.lock:
            self.marks.update(marks)
            for name, value in counters.items():
                self.counters[name] = max(value, self.counters.get(name, 0))
