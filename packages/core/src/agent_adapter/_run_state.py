"""What the calls of one run share."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Mapping
from typing import Any

UNTRUSTED_MARK = "untrusted:"


class RunState:
    """What this process knows of a run. The executor keeps it in step with the state store.

    Marks are only added and counters only grow, so merging what two workers know never loosens
    a limit. Hooks can use `marks` and `counters`; the other attributes are the executor's own.
    """

    calls = 0
    known_since = 0.0
    """Since when this process has followed the run."""
    saved: Any = None
    """The run's record, as it was last read or written."""
    unsaved_holds: Mapping[str, str] = {}
    seen: dict[str, object] | None = None
    gates: dict[Any, Any] | None = None

    def __init__(self, key: tuple[str, str] | None = None) -> None:
        self.marks: set[str] = set()
        self.counters: dict[str, float] = {}
        self.lock = threading.Lock()
        """Hold it to read and then change a mark or a counter; never across an `await`."""
        self.key = key

    def restore(self, marks: Iterable[str], counters: Mapping[str, float]) -> None:
        """Merge in what another process knew of this run."""
        with self.lock:
            self.marks.update(marks)
            for name, value in counters.items():
                self.counters[name] = max(value, self.counters.get(name, 0))
