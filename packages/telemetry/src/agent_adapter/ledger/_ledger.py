"""The ledger: it prices entries, keeps the latest, and passes each to its sinks."""

from __future__ import annotations

import logging
import threading
from collections.abc import Sequence
from weakref import WeakValueDictionary

from agent_adapter.authoring import Once, checks_types, log_failure, require_count, reset_after_fork
from agent_adapter.authoring.ledgers import UNREPORTED, ToolRow, tool_entry, with_cost
from agent_adapter.cost import LedgerEntry
from agent_adapter.errors import ConfigError

from ._resolved import PriceTable
from ._runs import Runs
from ._sinks import LedgerSink, checked_sinks
from ._summary import LedgerSummary, Totals

_log = logging.getLogger("agent_adapter.cost")


class ApiEntries(dict[tuple[str, str], LedgerEntry]):
    """The `api` entries of one call in flight, which no eviction touches."""


def default_prices() -> PriceTable:
    """`Prices.default()`, which a process that only calls tools never loads."""
    from ._prices import Prices

    return Prices.default()


def checked_prices(prices: PriceTable | None) -> PriceTable | None:
    """`prices`, if it is a price table or None.

    Args:
        prices: What was given as `prices=`.

    Raises:
        ConfigError: It is something else.
    """
    if prices is not None and (isinstance(prices, type) or not isinstance(prices, PriceTable)):
        raise ConfigError(
            f"prices must be a price table, got {type(prices).__name__}: "
            "use Prices.load(...) or Prices.default().merged(...)"
        )
    return prices


@checks_types
class Ledger:
    """A `LedgerPort` in memory; add a sink to keep entries for good.

    Args:
        prices: The price table; `Prices.default()` if None.
        sinks: Each gets every entry, priced.
        max_runs: Beyond this, the run that was written to longest ago is forgotten.
        max_entries_per_run: Beyond this, a run's oldest entries stay only in its totals.
        max_entries: The same, for all runs together.
    """

    def __init__(
        self,
        *,
        prices: PriceTable | None = None,
        sinks: Sequence[LedgerSink] = (),
        max_runs: int = 1000,
        max_entries_per_run: int = 1000,
        max_entries: int = 20_000,
    ) -> None:
        self._prices = checked_prices(prices)
        self._sinks = checked_sinks(sinks)
        self._runs = Runs(
            require_count("max_runs", max_runs),
            require_count("max_entries_per_run", max_entries_per_run),
            require_count("max_entries", max_entries),
        )
        self._watched: WeakValueDictionary[tuple[str, str], ApiEntries] = WeakValueDictionary()
        self._unpriced = Once()
        reset_after_fork(self)

    def _reset(self) -> None:
        self._lock = threading.Lock()

    @property
    def prices(self) -> PriceTable:
        """The table that prices entries."""
        return default_prices() if self._prices is None else self._prices

    def record(self, entry: LedgerEntry, /) -> LedgerEntry:
        """Keep `entry`, in place of any with its identity, and return it priced; never raises."""
        try:
            fields = entry.__dict__
            is_tool = fields["kind"] == "tool"
            if fields["cost_usd"] is None:
                is_free = is_tool and self._prices is None
                entry = with_cost(entry, 0.0) if is_free else self._priced(entry)
            with self._lock:
                self._runs.put(entry)
                if not is_tool and entry.kind == "api":
                    self._tell_watchers(entry)
        except Exception as error:
            log_failure(_log, "recording a ledger entry", error)
            return entry
        for sink in self._sinks:
            try:
                sink.write(entry)
            except Exception as error:
                log_failure(_log, f"ledger sink {type(sink).__name__}", error)
        return entry

    def entries(
        self, run_id: str | None = None, *, call_id: str | None = None, owner: str | None = None
    ) -> list[LedgerEntry]:
        """The kept entries that match, run by run and oldest first; None matches anything."""
        with self._lock:
            return [e for run in self._runs.select(run_id, owner) for e in run.kept(call_id)]

    def total_usd(self, run_id: str | None = None, *, owner: str | None = None) -> float:
        """The known costs of a run, or of all the kept runs."""
        with self._lock:
            return sum([run.total_usd for run in self._runs.select(run_id, owner)], 0.0)

    @checks_types
    def summary(self, run_id: str | None = None, *, owner: str | None = None) -> LedgerSummary:
        """The totals of a run, or of all the kept runs, by stage and by kind.

        Args:
            run_id: The run; by default, all.
            owner: Counts only this caller.
        """
        totals = Totals()
        kept: list[LedgerEntry] = []
        with self._lock:
            for run in self._runs.select(run_id, owner):
                kept += run.kept()
                if run.dropped is not None:
                    totals.merge(run.dropped)
        for entry in kept:
            totals.add(entry)
        return totals.summary(run_id)

    def record_tool(self, row: ToolRow) -> float | None:
        """`record`, for the executor: most tool calls are free, and their entries never read.

        Args:
            row: What the executor noted of the call.
        """
        if self._sinks or (self._prices is not None and self._prices.resolve_tool(row[4])):
            return self.record(tool_entry(row)).cost_usd
        with self._lock:
            self._runs.put_free(row)
        return 0.0

    def watch(self, run_id: str, call_id: str) -> ApiEntries:
        """Collect a call's `api` entries for as long as the caller keeps the result.

        Args:
            run_id: The id of the run.
            call_id: The id of the call.
        """
        with self._lock:
            return self._watched.setdefault((run_id, call_id), ApiEntries())

    def _tell_watchers(self, entry: LedgerEntry) -> None:
        if (watched := self._watched.get((entry.run_id, entry.call_id))) is not None:
            watched[entry.owner, entry.entry_id or entry.call_id] = entry

    def _priced(self, entry: LedgerEntry) -> LedgerEntry:
        if entry.cache_hit:
            return with_cost(entry, 0.0)
        try:
            return self._priced_tool(entry) if entry.kind == "tool" else self._priced_use(entry)
        except Exception as error:
            log_failure(_log, f"pricing {entry.model!r}", error)
            return entry

    def _priced_tool(self, entry: LedgerEntry) -> LedgerEntry:
        price = self.prices.resolve_tool(entry.model)
        if price is None or not entry.attempts:
            return with_cost(entry, 0.0)
        cost = price.cost(seconds=entry.latency_ms / 1000, calls=entry.attempts)
        return with_cost(entry, cost, price.version)

    def _priced_use(self, entry: LedgerEntry) -> LedgerEntry:
        prompt = entry.input_tokens + entry.cached_input_tokens + entry.cache_write_input_tokens
        if not (entry.ok or prompt or entry.output_tokens or entry.units):
            return with_cost(entry, 0.0)
        price = self.prices.resolve(
            entry.model, provider=entry.provider, input_tokens=prompt, at=entry.started_at or None
        )
        if price is not None:
            is_unreported = UNREPORTED.items() <= entry.metadata.items() and not price.free
            if is_unreported:
                return entry
            if not price.covers(entry):
                self._warn_of_surcharges(entry)
                return entry
            cost = price.cost(entry, seconds=entry.latency_ms / 1000)
            return with_cost(entry, cost, price.version)
        if self._unpriced.is_new(entry.model):
            _log.warning(
                "no price for model %r; cost recorded as unknown. "
                "Add one with Ledger(prices=Prices.default().merged(...))",
                entry.model,
            )
        return entry

    def _warn_of_surcharges(self, entry: LedgerEntry) -> None:
        names = ", ".join(sorted(entry.surcharges))
        if self._unpriced.is_new((entry.model, names)):
            hint = ". Give the port its azure_deployment_type" if "azure-unknown" in names else ""
            _log.warning(
                "no price for model %r with %s; cost recorded as unknown%s",
                entry.model,
                names,
                hint,
            )
