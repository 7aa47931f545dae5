"""The bounded memory of a ledger. The ledger's lock guards all of it."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Iterable
from itertools import islice

from agent_adapter.authoring.ledgers import ToolRow, tool_entry
from agent_adapter.cost import LedgerEntry

from ._summary import Totals


class Run:
    """One caller's run: its latest entries, and the sums of those that were dropped."""

    __slots__ = ("dropped", "entries", "total_usd")

    def __init__(self) -> None:
        self.entries: dict[str | int, LedgerEntry | ToolRow] = {}
        self.dropped: Totals | None = None
        self.total_usd = 0.0

    def kept(self, call_id: str | None = None) -> list[LedgerEntry]:
        return [
            _as_entry(kept)
            for kept in self.entries.values()
            if call_id in (None, kept[2] if isinstance(kept, tuple) else kept.call_id)
        ]


def _as_entry(kept: LedgerEntry | ToolRow) -> LedgerEntry:
    return tool_entry(kept, 0.0) if isinstance(kept, tuple) else kept


class Runs:
    """The most recently written runs."""

    def __init__(self, max_runs: int, max_entries_per_run: int, max_entries: int) -> None:
        self._max_runs = max_runs
        self._max_entries_per_run = max_entries_per_run
        self._max_entries = max_entries
        self._runs: OrderedDict[tuple[str, str], Run] = OrderedDict()
        self._owners: dict[str, set[str]] = {}  # run id -> its owners, the anonymous one aside
        self._entry_count = 0

    def put(self, entry: LedgerEntry) -> None:
        """Add `entry`, in place of any with the same identity."""
        run, key = self._run(entry.run_id, entry.owner), entry.entry_id or entry.call_id
        earlier = run.entries.get(key)
        run.entries[key] = entry
        replaced = 0.0 if earlier is None else _as_entry(earlier).cost_usd or 0.0
        run.total_usd = max(run.total_usd + (entry.cost_usd or 0.0) - replaced, 0.0)
        if earlier is None:
            self._count(run)

    def put_free(self, row: ToolRow) -> None:
        """Add a tool call that costs nothing; it becomes an entry only if it is read."""
        run = self._run(row[0], row[1])
        run.entries[row[5]] = row
        self._count(run)

    def _run(self, run_id: str, owner: str) -> Run:
        name = (run_id, owner)
        if (run := self._runs.get(name)) is not None:
            self._runs.move_to_end(name)
            return run
        run = self._runs[name] = self._evict() if len(self._runs) >= self._max_runs else Run()
        if owner:
            self._owners.setdefault(run_id, set()).add(owner)
        return run

    def _count(self, run: Run) -> None:
        self._entry_count += 1
        if len(run.entries) > self._max_entries_per_run:
            self._drop_oldest(run, 1)
        elif self._entry_count > self._max_entries:
            self._make_room()

    def select(self, run_id: str | None, owner: str | None) -> Iterable[Run]:
        """The runs with this id and owner; None stands for any."""
        if run_id is None:
            return [run for (_, whose), run in self._runs.items() if owner in (None, whose)]
        owners = ("", *sorted(self._owners.get(run_id, ()))) if owner is None else (owner,)
        return [run for whose in owners if (run := self._runs.get((run_id, whose))) is not None]

    def _evict(self) -> Run:
        """Forget the oldest run, and give its emptied holder for the next one."""
        (run_id, owner), run = self._runs.popitem(False)
        self._entry_count -= len(run.entries)
        if owner:
            self._owners[run_id].remove(owner)
            if not self._owners[run_id]:
                del self._owners[run_id]
        run.entries.clear()
        run.dropped, run.total_usd = None, 0.0
        return run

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
            run.dropped.add(_as_entry(run.entries.pop(key)))
            self._entry_count -= 1
        if not run.entries:
            run.entries = {}  # an emptied dict keeps its table
