"""For the authors of stores: the rules, formats and errors that all stores of a port share."""

from typing import TYPE_CHECKING

from agent_adapter._lazy import lazy_names, names_in
from agent_adapter._open_store import StoreKind, unsupported_kind
from agent_adapter._sqlite import Database as SQLiteDatabase
from agent_adapter.approval._rows import ApprovalRow, readable
from agent_adapter.approval._store import Change, RecordStore, id_taken, is_purgeable, new_record
from agent_adapter.approval._store import not_found as approval_not_found
from agent_adapter.approval._swapping import Revision, SwappingStore
from agent_adapter.exec.checkpoints._store import FINISHED
from agent_adapter.exec.checkpoints._store import exists as run_exists
from agent_adapter.exec.checkpoints._store import not_found as run_not_found
from agent_adapter.exec.checkpoints._store import taken_over as run_taken_over
from agent_adapter.state._migrating import Migrations, OldPage
from agent_adapter.state._old_tables import OLD_TABLES, Statement, old_tables
from agent_adapter.state._opening import accepts_data_loss, may_lose_data
from agent_adapter.state._port import FORMAT as STATE_FORMAT
from agent_adapter.state._port import applied, checked_writes, cursor_of, other_format
from agent_adapter.state._rows import Senders, StateRow, owner_key
from agent_adapter.state._sqlite import SQLiteStateTable, find_query, freeze_in_sqlite, page_of

from ._formats import stored_run
from ._slots import SlotStore

if TYPE_CHECKING:
    from agent_adapter.hooks.builtin import RateLimitStore
    from agent_adapter.hooks.builtin.budgets import (
        LATE_SETTLE_S,
        MAX_NANOS,
        admit,
        purge_limits,
        to_nanos,
        to_usd,
    )
    from agent_adapter.sinks import BatchedStore, BatchWriter
else:
    __getattr__ = lazy_names(
        __name__,
        {},
        {
            **names_in("controls", "agent_adapter.hooks.builtin", "RateLimitStore"),
            **names_in(
                "controls",
                "agent_adapter.hooks.builtin.budgets",
                "LATE_SETTLE_S MAX_NANOS admit purge_limits to_nanos to_usd",
            ),
            **names_in("telemetry", "agent_adapter.sinks", "BatchWriter BatchedStore"),
        },
    )

__all__ = [
    "FINISHED",
    "LATE_SETTLE_S",
    "MAX_NANOS",
    "OLD_TABLES",
    "STATE_FORMAT",
    "ApprovalRow",
    "BatchWriter",
    "BatchedStore",
    "Change",
    "Migrations",
    "OldPage",
    "RateLimitStore",
    "RecordStore",
    "Revision",
    "SQLiteDatabase",
    "SQLiteStateTable",
    "Senders",
    "SlotStore",
    "StateRow",
    "Statement",
    "StoreKind",
    "SwappingStore",
    "accepts_data_loss",
    "admit",
    "applied",
    "approval_not_found",
    "checked_writes",
    "cursor_of",
    "find_query",
    "freeze_in_sqlite",
    "id_taken",
    "is_purgeable",
    "may_lose_data",
    "new_record",
    "old_tables",
    "other_format",
    "owner_key",
    "page_of",
    "purge_limits",
    "readable",
    "run_exists",
    "run_not_found",
    "run_taken_over",
    "stored_run",
    "to_nanos",
    "to_usd",
    "unsupported_kind",
]
