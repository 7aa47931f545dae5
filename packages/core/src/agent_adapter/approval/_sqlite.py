"""Approvals in a SQLite file that processes share."""

from __future__ import annotations

import builtins
import os
import sqlite3
from collections.abc import Awaitable
from typing import Any, TypeVar

from agent_adapter._checks import require_count
from agent_adapter._sqlite import Database
from agent_adapter.errors import ApprovalStoreCorrupt

from ._records import ApprovalRecord, ApprovalRequest, ApprovalStatus
from ._rows import ApprovalRow, readable
from ._store import Change, RecordStore, id_taken, is_purgeable, new_record, not_found, store_full

T = TypeVar("T")

_FORMAT_VERSION = 1
_SCHEMA = (
    """CREATE TABLE aa_approvals (
        approval_id TEXT NOT NULL UNIQUE, owner TEXT NOT NULL, run_id TEXT NOT NULL,
        call_id TEXT NOT NULL, rejoin_key TEXT NOT NULL, status TEXT NOT NULL, phase TEXT NOT NULL,
        record TEXT NOT NULL, checksum TEXT NOT NULL, position INTEGER PRIMARY KEY,
        UNIQUE (run_id, owner, call_id))""",
    "CREATE INDEX aa_approvals_by_phase ON aa_approvals (phase)",
    "CREATE INDEX aa_approvals_by_rejoin_key ON aa_approvals (run_id, owner, rejoin_key)",
)
_COLUMNS = ", ".join(ApprovalRow._fields)
_SELECT = f"SELECT {_COLUMNS} FROM aa_approvals"
_BY_CALL = f"{_SELECT} WHERE run_id = ? AND owner = ? AND call_id = ?"
_BY_ID = f"{_SELECT} WHERE approval_id = ?"


class SQLiteApprovalStore(RecordStore):
    """An `ApprovalStore` in a SQLite file, safe across threads, event loops and processes.

    Past `max_records` the oldest finished record is dropped; an open one never is. `timeout`
    is how many seconds a write waits for another process.
    """

    def __init__(
        self, path: str | os.PathLike[str], *, max_records: int = 10000, timeout: float = 5.0
    ) -> None:
        self._max_records = require_count("max_records", max_records)
        self._database = Database(
            path, name="approvals", version=_FORMAT_VERSION, schema=_SCHEMA, timeout=timeout
        )

    def close(self) -> None:
        """Close the file; the next use opens it again."""
        self._database.close()

    async def create(self, request: ApprovalRequest) -> ApprovalRecord:
        def insert(db: sqlite3.Connection) -> ApprovalRecord:
            call = (request.run_id, request.caller.owner, request.call_id)
            if row := db.execute(_BY_CALL, call).fetchone():
                return _decode(row)
            if db.execute(_BY_ID, (request.approval_id,)).fetchone():
                raise id_taken(request.approval_id)
            self._make_room(db)
            record = new_record(request)
            db.execute(
                f"INSERT INTO aa_approvals ({_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                ApprovalRow.of(record),
            )
            return record

        return await self._checked(self._database.write(insert))

    async def get(self, approval_id: str) -> ApprovalRecord:
        return await self._checked(self._database.read(lambda db: _load(db, approval_id)))

    async def find(self, run_id: str, call_id: str, *, owner: str = "") -> ApprovalRecord | None:
        def select(db: sqlite3.Connection) -> ApprovalRecord | None:
            row = db.execute(_BY_CALL, (run_id, owner, call_id)).fetchone()
            return _decode(row) if row else None

        return await self._checked(self._database.read(select))

    async def list(
        self,
        status: ApprovalStatus | None = None,
        *,
        run_id: str | None = None,
        owner: str | None = None,
        rejoin_key: str | None = None,
        limit: int | None = None,
    ) -> builtins.list[ApprovalRecord]:
        return await self._matching(
            limit, status=status, run_id=run_id, owner=owner, rejoin_key=rejoin_key
        )

    async def in_doubt(self) -> builtins.list[ApprovalRecord]:
        return await self._matching(None, phase="started")

    async def purge(self, *, before: float | None = None, owner: str | None = None) -> int:
        def delete(db: sqlite3.Connection) -> int:
            query = f"{_SELECT} WHERE phase = 'finished' AND owner = coalesce(?, owner)"
            records = readable(map(ApprovalRow._make, db.execute(query, (owner,))))
            doomed = [(r.approval_id,) for r in records if is_purgeable(r, before, owner)]
            db.executemany("DELETE FROM aa_approvals WHERE approval_id = ?", doomed)
            return len(doomed)

        return await self._checked(self._database.write(delete))

    async def _update(self, approval_id: str, change: Change) -> tuple[ApprovalRecord, bool]:
        def update(db: sqlite3.Connection) -> tuple[ApprovalRecord, bool]:
            record = _load(db, approval_id)
            if (changed := change(record)) is None:
                return record, False
            db.execute(
                "UPDATE aa_approvals SET status = ?, phase = ?, record = ?, checksum = ? "
                "WHERE approval_id = ?",
                (*ApprovalRow.of(changed)[5:], approval_id),
            )
            return changed, True

        return await self._checked(self._database.write(update))

    async def _matching(
        self, limit: int | None, **filters: str | None
    ) -> builtins.list[ApprovalRecord]:
        given = {column: value for column, value in filters.items() if value is not None}
        where = " AND ".join(f"{column} = :{column}" for column in given) or "1"

        def select(db: sqlite3.Connection) -> builtins.list[ApprovalRecord]:
            rows = db.execute(f"{_SELECT} WHERE {where} ORDER BY position", given)
            return readable(map(ApprovalRow._make, rows), limit)

        return await self._checked(self._database.read(select))

    def _make_room(self, db: sqlite3.Connection) -> None:
        (count,) = db.execute("SELECT count(*) FROM aa_approvals").fetchone()
        if (excess := count - self._max_records + 1) > 0:
            dropped = db.execute(
                "DELETE FROM aa_approvals WHERE position IN (SELECT position FROM aa_approvals "
                "WHERE phase = 'finished' ORDER BY position LIMIT ?)",
                (excess,),
            )
            if dropped.rowcount < excess:
                raise store_full(self._max_records)

    async def _checked(self, operation: Awaitable[T]) -> T:
        try:
            return await operation
        except sqlite3.DatabaseError as error:
            if type(error) is not sqlite3.DatabaseError:  # its subclasses are not about damage
                raise
            message = f"{self._database.path} is damaged ({error}): restore it from a backup"
            raise ApprovalStoreCorrupt(message) from error


def _load(db: sqlite3.Connection, approval_id: str) -> ApprovalRecord:
    if (row := db.execute(_BY_ID, (approval_id,)).fetchone()) is None:
        raise not_found(approval_id)
    return _decode(row)


def _decode(row: tuple[Any, ...]) -> ApprovalRecord:
    return ApprovalRow._make(row).decode()
