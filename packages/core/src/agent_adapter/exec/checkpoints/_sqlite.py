"""Durable runs in a SQLite file that processes share."""

from __future__ import annotations

import builtins
import json
import os
import sqlite3
from collections.abc import Sequence
from typing import Any

from agent_adapter._sqlite import Database
from agent_adapter.errors import CheckpointStoreCorrupt

from ._store import RunStatus, StoredRun, exists, not_found, taken_over

_FORMAT_VERSION = 1
_SCHEMA = (
    """CREATE TABLE aa_runs (
        id INTEGER PRIMARY KEY AUTOINCREMENT, run_id TEXT NOT NULL, owner TEXT NOT NULL,
        name TEXT NOT NULL, status TEXT NOT NULL, waiting TEXT NOT NULL, length INTEGER NOT NULL,
        seal TEXT NOT NULL, epoch INTEGER NOT NULL, lease_until REAL NOT NULL,
        updated_at REAL NOT NULL, UNIQUE (run_id, owner))""",
    "CREATE INDEX aa_runs_by_status ON aa_runs (status, name)",
    """CREATE TABLE aa_run_entries (
        run INTEGER NOT NULL, position INTEGER NOT NULL, entry TEXT NOT NULL,
        PRIMARY KEY (run, position)) WITHOUT ROWID""",
)
_FIELDS = tuple(StoredRun.model_fields)
_SELECT = f"SELECT id, {', '.join(_FIELDS)} FROM aa_runs"
_INSERT = f"INSERT INTO aa_runs ({', '.join(_FIELDS)}) VALUES (:{', :'.join(_FIELDS)})"
_HELD = "run_id = :run_id AND owner = :owner AND epoch = :epoch"


class SQLiteCheckpointStore:
    """A `CheckpointStore` in a SQLite file, for the processes of one machine."""

    def __init__(self, path: str | os.PathLike[str], *, timeout: float = 5.0) -> None:
        self._database = Database(
            path, name="checkpoints", version=_FORMAT_VERSION, schema=_SCHEMA, timeout=timeout
        )

    def close(self) -> None:
        """Close the file; the next use opens it again."""
        self._database.close()

    async def create(self, run: StoredRun, entries: Sequence[str]) -> None:
        def insert(db: sqlite3.Connection) -> None:
            try:
                _add_entries(db, db.execute(_INSERT, _columns(run)).lastrowid, run, entries)
            except sqlite3.IntegrityError:
                raise exists(run) from None

        await self._database.write(insert)

    async def load(self, run_id: str, *, owner: str = "") -> tuple[StoredRun, builtins.list[str]]:
        def select(db: sqlite3.Connection) -> tuple[StoredRun, builtins.list[str]]:
            row = db.execute(
                f"{_SELECT} WHERE run_id = ? AND owner = ?", (run_id, owner)
            ).fetchone()
            if row is None:
                raise not_found(run_id)
            query = "SELECT entry FROM aa_run_entries WHERE run = ? ORDER BY position"
            return _head(row), [entry for (entry,) in db.execute(query, row[:1])]

        return await self._database.read(select)

    async def claim(
        self, run: StoredRun, *, lease_until: float, expired_by: float | None = None
    ) -> bool:
        values = _columns(run) | {"lease_until": lease_until, "expired_by": expired_by}
        update = (
            f"UPDATE aa_runs SET epoch = epoch + 1, lease_until = :lease_until WHERE {_HELD} "
            "AND (:expired_by IS NULL OR lease_until <= :expired_by)"
        )
        return await self._database.write(lambda db: db.execute(update, values).rowcount == 1)

    async def append(self, run: StoredRun, entries: Sequence[str]) -> None:
        def write(db: sqlite3.Connection) -> None:
            columns = _columns(run)
            if (
                held := db.execute(f"SELECT id FROM aa_runs WHERE {_HELD}", columns).fetchone()
            ) is None:
                raise taken_over(run)
            db.execute(
                "UPDATE aa_runs SET status = :status, waiting = :waiting, length = :length, "
                f"seal = :seal, lease_until = :lease_until, updated_at = :updated_at WHERE {_HELD}",
                columns,
            )
            _add_entries(db, held[0], run, entries)

        await self._database.write(write)

    async def list(
        self,
        status: RunStatus | None = None,
        *,
        name: str | None = None,
        run_id: str | None = None,
    ) -> builtins.list[StoredRun]:
        filters = {"status": status, "name": name, "run_id": run_id}
        where = " AND ".join(f"{k} = :{k}" for k, v in filters.items() if v is not None) or "1"
        query = f"{_SELECT} WHERE {where} ORDER BY updated_at"
        return await self._database.read(lambda db: list(map(_head, db.execute(query, filters))))

    async def purge(self, *, before: float | None = None, owner: str | None = None) -> int:
        doomed = (
            "FROM aa_runs WHERE status IN ('done', 'denied') "
            "AND (:before IS NULL OR updated_at < :before) AND (:owner IS NULL OR owner = :owner)"
        )

        def delete(db: sqlite3.Connection) -> int:
            filters = {"before": before, "owner": owner}
            db.execute(f"DELETE FROM aa_run_entries WHERE run IN (SELECT id {doomed})", filters)
            return db.execute(f"DELETE {doomed}", filters).rowcount

        return await self._database.write(delete)


def _columns(run: StoredRun) -> dict[str, Any]:
    return run.__dict__ | {"waiting": json.dumps(run.waiting) if run.waiting else "[]"}


def _head(row: tuple[Any, ...]) -> StoredRun:
    fields = dict(zip(_FIELDS, row[1:], strict=True))
    try:
        return StoredRun.model_validate(fields | {"waiting": json.loads(fields["waiting"])})
    except (ValueError, TypeError):
        raise CheckpointStoreCorrupt(f"the row of run {fields['run_id']!r} is damaged") from None


def _add_entries(
    db: sqlite3.Connection, row_id: int | None, run: StoredRun, entries: Sequence[str]
) -> None:
    rows = [(row_id, *numbered) for numbered in enumerate(entries, run.length - len(entries))]
    db.executemany("INSERT OR REPLACE INTO aa_run_entries VALUES (?, ?, ?)", rows)
