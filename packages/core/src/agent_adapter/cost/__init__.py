"""What calls cost: price tables, the ledger, its sinks and its summaries."""

from typing import TYPE_CHECKING

from agent_adapter._lazy import lazy_names

from ._entry import LedgerEntry
from ._ledger import Ledger, LedgerPort
from ._resolved import PriceTable, ResolvedPrice
from ._sinks import CallbackSink, JsonlSink, LedgerSink, MemorySink, read_jsonl
from ._summary import LedgerSummary, StageSummary

if TYPE_CHECKING:
    from ._prices import Prices
else:
    __getattr__ = lazy_names(__name__, {"._prices": ["Prices"]})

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
    "read_jsonl",
]
