"""The recent runs of this process, so that separate calls with one run id share a `RunState`."""

from __future__ import annotations

import threading
import time
from collections import OrderedDict
from typing import TYPE_CHECKING, Any

from agent_adapter._run_state import RunState
from agent_adapter.runtime._fork import reset_after_fork

if TYPE_CHECKING:
    from agent_adapter.state import StateStore


class RunTable:
    """The `max_runs` most recently used runs, and every run that has a call in flight.

    Dropping one loses nothing, since what its limits rest on is in a state store.
    """

    def __init__(self, max_runs: int) -> None:
        self._max_runs = max_runs
        self._idle: OrderedDict[tuple[str, str], RunState] = OrderedDict()
        self._busy: dict[tuple[str, str], tuple[RunState, int]] = {}
        self.memory: StateStore | None = None
        """The store of an executor that was given none, once it has something to keep."""
        self.pauses: dict[int, tuple[StateStore, float, Any]] = {}
        """Each store's pauses, and when they were read."""
        reset_after_fork(self)

    def _reset(self) -> None:
        # The calls in flight, and so the places that they hold, stayed in the parent.
        self._lock = threading.Lock()
        for key, (run, _) in self._busy.items():
            run.lock, run.gates = threading.Lock(), None
            self._idle[key] = run
        self._busy = {}

    def open_memory(self) -> StateStore:
        from agent_adapter.state import MemoryStateStore

        with self._lock:
            self.memory = self.memory or MemoryStateStore()
            return self.memory

    def enter(self, key: tuple[str, str], carried: RunState) -> RunState:
        """The state of the run `(owner, run id)`, held until `leave`.

        `carried` is the caller's own copy, which is taken back if the table has dropped it.
        """
        with self._lock:
            busy = self._busy.get(key)
            run, holders = (self._idle.pop(key, None), 0) if busy is None else busy
            if run is None:
                run = carried if carried.key in (None, key) else RunState()
                if run.key is None:
                    run.key, run.known_since = key, time.time()
            self._busy[key] = (run, holders + 1)
            return run

    def leave(self, key: tuple[str, str]) -> None:
        with self._lock:
            run, holders = self._busy.pop(key, (None, 0))
            if run is None:
                return
            if holders > 1:
                self._busy[key] = (run, holders - 1)
                return
            self._idle[key] = run
            if len(self._idle) > self._max_runs:
                self._idle.popitem(last=False)
