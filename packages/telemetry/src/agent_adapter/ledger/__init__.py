"""The ledger in memory, its sinks and summaries, and price tables."""

from typing import TYPE_CHECKING

from agent_adapter.authoring import lazy_names

if TYPE_CHECKING:
    from ._ledger import ApiEntries, Ledger, checked_prices, default_prices
    from ._prices import Prices
    from ._resolved import PriceTable, ResolvedPrice, When
    from ._sinks import CallbackSink, JsonlSink, LedgerSink, MemorySink, read_jsonl
    from ._summary import LedgerSummary, StageSummary
else:
    __getattr__ = lazy_names(
        __name__,
        {
            "._ledger": ["ApiEntries", "Ledger", "checked_prices", "default_prices"],
            "._prices": ["Prices"],
            "._resolved": ["PriceTable", "ResolvedPrice", "When"],
            "._sinks": ["CallbackSink", "JsonlSink", "LedgerSink", "MemorySink", "read_jsonl"],
            "._summary": ["LedgerSummary", "StageSummary"],
        },
    )

__all__ = [
    "ApiEntries",
    "CallbackSink",
    "JsonlSink",
    "Ledger",
    "LedgerSink",
    "LedgerSummary",
    "MemorySink",
    "PriceTable",
    "Prices",
    "ResolvedPrice",
    "StageSummary",
    "When",
    "checked_prices",
    "default_prices",
    "read_jsonl",
]
