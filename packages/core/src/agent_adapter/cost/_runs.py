"""The bounded memory of a ledger. The ledger's lock guards all of it."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Iterable
from itertools import islice

from ._entry import LedgerEntry
from ._summary import Totals


class Run:
    """One caller's run: its latest entries, and the sums of those that were dropped."""

    __slots__ = ("dropped", "entries", "total_usd")

    def __init__(self) -> None:
        self.entries: dict[str, LedgerEntry] = {}
        self.dropped: Totals | None = None
        self.total_usd = 0.0


class Runs:
    """The most recently written runs."""

    def __init__(self, max_runs: int, max_entries_per_run: int, max_entries: int) -> None:
        self._max_runs = max_runs
        self._max_entries_per_run = max_entries_per_run
        self._max_entries = max_entries
        self._runs: OrderedDict[tuple[str, str], Run] = OrderedDict()
        self._by_id: dict[str, dict[str, Run]] = {}
        self._entry_count = 0

    def put(self, entry: LedgerEntry) -> None:
        """Add `entry`, in place of any with the same identity."""
        fields = entry.__dict__  # several times faster than a model's attributes
        run_id, owner = name = fields["run_id"], fields["owner"]
        run = self._runs.get(name)
        if run is None:
            if len(self._runs) >= self._max_runs:
                self._evict()
            run = self._runs[name] = Run()
            self._by_id.setdefault(run_id, {})[owner] = run
        else:
            self._runs.move_to_end(name)
        entries, key = run.entries, fields["entry_id"] or fields["call_id"]
        earlier = entries.get(key)
        entries[key] = entry
        if earlier is not None:
            change = (fields["cost_usd"] or 0.0) - (earlier.cost_usd or 0.0)
            run.total_usd = max(run.total_usd + change, 0.0)
            return
        run.total_usd += fields["cost_usd"] or 0.0
        self._entry_count += 1
        if len(entries) > self._max_entries_per_run:
            self._drop_oldest(run, 1)
        elif self._entry_count > self._max_entries:
            self._make_room()

    def select(self, run_id: str | None, owner: str | None) -> Iterable[Run]:
        """The runs with this id and owner; None stands for any."""
        if run_id is None:
            return [run for (_, whose), run in self._runs.items() if owner in (None, whose)]
        owners = self._by_id.get(run_id, {})
        if owner is None:
            return owners.values()
        return (owners[owner],) if owner in owners else ()

    def _evict(self) -> None:
        (run_id, owner), run = self._runs.popitem(False)
        self._entry_count -= len(run.entries)
        owners = self._by_id[run_id]
        del owners[owner]
        if not owners:
            del self._by_id[run_id]

    def _make_room(self) -> None:
        # Some to spare, so that the walk over the runs is not repeated for every entry.
        target = self._max_entries - self._max_entries // 50
        for run in self._runs.values():
            if self._entry_count <= target:
                return
            if run.entries:
                self._drop_oldest(run, self._entry_count - target)

    def _drop_oldest(self, run: Run, count: int) -> None:
        if run.dropped is None:
            run.dropped = Totals()
        for key in list(islice(run.entries, count)):
            run.dropped.add(run.entries.pop(key))
            self._entry_count -= 1
        if not run.entries:
            run.entries = {}  # an emptied dict keeps its table
