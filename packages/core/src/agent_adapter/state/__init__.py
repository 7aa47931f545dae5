"""The state store: versioned records on which approvals, runs, budgets and threads are kept."""

from typing import TYPE_CHECKING

from agent_adapter._lazy import lazy_names

from ._changes import Change, NotYet, commit_all, failing_closed, scan, update, wait_for
from ._leases import Lease
from ._memory import MemoryStateStore
from ._migrating import OldRecord, migrated
from ._port import (
    ABSENT,
    MAX_LABELS,
    MAX_WRITES,
    Add,
    Check,
    Delete,
    Key,
    Page,
    Put,
    Record,
    StateStore,
    Write,
    version_of,
)

if TYPE_CHECKING:
    from ._opening import StateLike, open_state
    from ._sqlite import SQLiteStateStore
else:
    __getattr__ = lazy_names(
        __name__, {"._opening": ["StateLike", "open_state"], "._sqlite": ["SQLiteStateStore"]}
    )

__all__ = [
    "ABSENT",
    "MAX_LABELS",
    "MAX_WRITES",
    "Add",
    "Change",
    "Check",
    "Delete",
    "Key",
    "Lease",
    "MemoryStateStore",
    "NotYet",
    "OldRecord",
    "Page",
    "Put",
    "Record",
    "SQLiteStateStore",
    "StateLike",
    "StateStore",
    "Write",
    "commit_all",
    "failing_closed",
    "migrated",
    "open_state",
    "scan",
    "update",
    "version_of",
    "wait_for",
]
