"""For the authors of stores: the rules, formats and errors that all stores of a port share."""

from agent_adapter._open_store import StoreKind, unsupported_kind
from agent_adapter._sqlite import Database as SQLiteDatabase
from agent_adapter.approval._store import Change, RecordStore
from agent_adapter.state._migrating import Migrations, OldPage
from agent_adapter.state._old_tables import OLD_TABLES, Statement, old_tables
from agent_adapter.state._opening import accepts_data_loss, may_lose_data
from agent_adapter.state._port import FORMAT as STATE_FORMAT
from agent_adapter.state._port import applied, checked_writes, cursor_of, other_format
from agent_adapter.state._rows import Senders, StateRow, owner_key
from agent_adapter.state._sqlite import SQLiteStateTable, find_query, freeze_in_sqlite, page_of

__all__ = [
    "OLD_TABLES",
    "STATE_FORMAT",
    "Change",
    "Migrations",
    "OldPage",
    "RecordStore",
    "SQLiteDatabase",
    "SQLiteStateTable",
    "Senders",
    "StateRow",
    "Statement",
    "StoreKind",
    "accepts_data_loss",
    "applied",
    "checked_writes",
    "cursor_of",
    "find_query",
    "freeze_in_sqlite",
    "may_lose_data",
    "old_tables",
    "other_format",
    "owner_key",
    "page_of",
    "unsupported_kind",
]
