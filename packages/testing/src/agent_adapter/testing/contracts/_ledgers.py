"""What every `LedgerPort` must do."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from typing import Any

from agent_adapter.cost import LedgerEntry, LedgerPort


def _entry(call_id: str, cost_usd: float | None, **changes: Any) -> LedgerEntry:
    fields = {"run_id": "run", "call_id": call_id, "kind": "api", "cost_usd": cost_usd}
    return LedgerEntry.model_validate(fields | changes)


class LedgerContract:
    """Subclass it as `TestMyLedger`, with a `store` fixture that gives an empty ledger."""

    def test_an_entry_can_be_read_at_once(self, store: LedgerPort) -> None:
        assert isinstance(store, LedgerPort)
        entry = _entry("a", 0.5, metadata={"team": "å"})
        assert store.record(entry) == entry
        assert store.entries() == [entry]

    def test_an_entry_replaces_one_with_its_identity(self, store: LedgerPort) -> None:
        store.record(_entry("a", 1.0))
        store.record(_entry("a", 2.0))
        store.record(_entry("a", 4.0, entry_id="second"))
        store.record(_entry("a", 8.0, owner="u"))
        assert store.total_usd() == 14.0

    def test_reads_go_by_run_call_and_owner(self, store: LedgerPort) -> None:
        store.record(first := _entry("a", 1.0))
        store.record(_entry("b", 2.0, owner="u"))
        store.record(_entry("a", 4.0, run_id="other"))
        assert store.entries("run", call_id="a") == [first]
        assert (store.total_usd("run"), store.total_usd(owner="")) == (3.0, 5.0)

    def test_an_unknown_cost_stays_unknown(self, store: LedgerPort) -> None:
        entry = _entry("a", None, model="no such model", input_tokens=5)
        assert store.record(entry).cost_usd is None
        assert store.total_usd() == 0

    def test_threads_lose_no_entry(self, store: LedgerPort) -> None:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(store.record, [_entry(str(n), 1.0) for n in range(200)]))
        assert store.total_usd("run") == 200
