"""Durable runs in a SQLite file that processes share."""

from __future__ import annotations

import os

from agent_adapter._argument_types import checks_types
from agent_adapter.state import SQLiteStateStore

from ._state import StateCheckpointStore


@checks_types
class SQLiteCheckpointStore(StateCheckpointStore):
    """A `CheckpointStore` in a SQLite file, for the processes of one machine.

    Args:
        path: The file, which is created if need be.
        timeout: How many seconds a write waits for another process.
    """

    def __init__(self, path: str | os.PathLike[str], *, timeout: float = 5.0) -> None:
        self._file = SQLiteStateStore(path, timeout=timeout)
        super().__init__(self._file)

    def close(self) -> None:
        """Close the file; the next use opens it again."""
        self._file.close()
