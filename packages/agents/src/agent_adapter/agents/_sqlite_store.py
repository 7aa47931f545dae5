"""Threads in a SQLite file."""

from __future__ import annotations

import os
from sqlite3 import Connection

from agent_adapter.stores.base import SQLiteDatabase

from ._store import FORMAT, Key, ThreadStore

_SCHEMA = """CREATE TABLE aa_threads (
    owner TEXT NOT NULL, thread_id TEXT NOT NULL, name TEXT NOT NULL, version INTEGER NOT NULL,
    body TEXT NOT NULL, PRIMARY KEY (owner, thread_id, name, version))"""
_OF_THREAD = "FROM aa_threads WHERE owner = ? AND thread_id = ?"
_OF_KEY = f"{_OF_THREAD} AND name = ?"


class SQLiteThreadStore(ThreadStore):
    """Threads for the processes of one machine; the file can hold the other stores too."""

    def __init__(
        self, path: str | os.PathLike[str], *, max_snapshots: int = 20, timeout: float = 30.0
    ) -> None:
        super().__init__(max_snapshots)
        self._db = SQLiteDatabase(
            path, name="threads", version=FORMAT, schema=[_SCHEMA], timeout=timeout
        )

    def close(self) -> None:
        """Close the connection; the next use opens another."""
        self._db.close()

    async def _append(self, key: Key, version: int, body: str) -> bool:
        def change(db: Connection) -> bool:
            if (
                db.execute(f"SELECT max(version) {_OF_KEY}", key).fetchone()[0] or 0
            ) != version - 1:
                return False
            db.execute("INSERT INTO aa_threads VALUES (?, ?, ?, ?, ?)", (*key, version, body))
            db.execute(f"DELETE {_OF_KEY} AND version <= ?", (*key, version - self._max_snapshots))
            return True

        return await self._db.write(change)

    async def _rows(self, key: Key, limit: int, up_to: int | None = None) -> list[tuple[int, str]]:
        query = (
            f"SELECT version, body {_OF_KEY} AND version <= coalesce(?, version) "
            "ORDER BY version DESC LIMIT ?"
        )
        return await self._db.read(lambda db: db.execute(query, (*key, up_to, limit)).fetchall())

    async def _names(self, owner: str, thread_id: str | None) -> list[str]:
        if thread_id is None:
            query = "SELECT DISTINCT thread_id FROM aa_threads WHERE owner = ? AND name = ''"
            values = [owner]
        else:
            query, values = f"SELECT DISTINCT name {_OF_THREAD} AND name != ''", [owner, thread_id]
        return await self._db.read(lambda db: [name for (name,) in db.execute(query, values)])

    async def _erase(self, owner: str, thread_id: str) -> bool:
        query = f"DELETE {_OF_THREAD}"
        return await self._db.write(lambda db: db.execute(query, (owner, thread_id)).rowcount > 0)
