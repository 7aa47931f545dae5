"""What calls cost: price tables, the ledger, its sinks and its summaries."""

from typing import TYPE_CHECKING

from agent_adapter._lazy import lazy_names, names_in

from ._entry import LedgerEntry
from ._ledger import LedgerPort

if TYPE_CHECKING:
    from agent_adapter.ledger import (
        CallbackSink,
        JsonlSink,
        Ledger,
        LedgerSink,
        LedgerSummary,
        MemorySink,
        Prices,
        PriceTable,
        ResolvedPrice,
        StageSummary,
        When,
        read_jsonl,
    )
else:
    __getattr__ = lazy_names(
        __name__,
        {},
        names_in(
            "telemetry",
            "agent_adapter.ledger",
            "CallbackSink JsonlSink Ledger LedgerSink LedgerSummary MemorySink Prices "
            "PriceTable ResolvedPrice StageSummary When read_jsonl",
        ),
    )

__all__ = [
    "CallbackSink",
    "JsonlSink",
    "Ledger",
    "LedgerEntry",
    "LedgerPort",
    "LedgerSink",
    "LedgerSummary",
    "MemorySink",
    "PriceTable",
    "Prices",
    "ResolvedPrice",
    "StageSummary",
    "When",
    "read_jsonl",
]
