"""Approvals in a SQLite file that processes share."""

from __future__ import annotations

import os

from agent_adapter._argument_types import checks_types
from agent_adapter.state import SQLiteStateStore

from ._state import StateApprovalStore


@checks_types
class SQLiteApprovalStore(StateApprovalStore):
    """An `ApprovalStore` in a SQLite file, safe across threads, event loops and processes.

    Args:
        path: The file, which is created if need be.
        max_records: Past this many, the record that finished first is dropped. An open one never
            is.
        timeout: How many seconds a write waits for another process.
    """

    def __init__(
        self, path: str | os.PathLike[str], *, max_records: int = 10000, timeout: float = 5.0
    ) -> None:
        self._file = SQLiteStateStore(path, timeout=timeout)
        super().__init__(self._file, max_records=max_records)

    def close(self) -> None:
        """Close the file; the next use opens it again."""
        self._file.close()
