"""Budgets counted in a SQLite file."""

from __future__ import annotations

import os

from agent_adapter.authoring import checks_types
from agent_adapter.state import SQLiteStateStore

from ._state import StateBudgetStore


@checks_types
class SQLiteBudgetStore(StateBudgetStore):
    """A `BudgetStore` for the processes of one host.

    Args:
        path: The file, which is created if need be.
        timeout: How many seconds a write waits for another process.
    """

    state: SQLiteStateStore

    def __init__(self, path: str | os.PathLike[str], *, timeout: float = 30.0) -> None:
        super().__init__(SQLiteStateStore(path, timeout=timeout))

    def close(self) -> None:
        """Close the file; the next use opens it again."""
        self.state.close()
