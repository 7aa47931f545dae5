"""Approvals in a SQLite file that processes share."""

from __future__ import annotations

import builtins
import json
import logging
import os
import sqlite3
from collections.abc import Awaitable
from hashlib import sha256
from typing import Any, TypeVar

from agent_adapter._checks import require_count
from agent_adapter._sqlite import Database
from agent_adapter.errors import ApprovalStoreCorrupt

from ._records import ApprovalRecord, ApprovalRequest, ApprovalStatus, corrupt, verified
from ._store import Change, RecordStore, id_taken, new_record, not_found, store_full

T = TypeVar("T")
_log = logging.getLogger("agent_adapter.approval")

_FORMAT_VERSION = 1
# `record` is the truth; the other columns repeat parts of it for look-ups.
_SCHEMA = (
    """CREATE TABLE aa_approvals (
        approval_id TEXT NOT NULL UNIQUE, owner TEXT NOT NULL, run_id TEXT NOT NULL,
        call_id TEXT NOT NULL, rejoin_key TEXT NOT NULL, status TEXT NOT NULL, phase TEXT NOT NULL,
        record TEXT NOT NULL, checksum TEXT NOT NULL, position INTEGER PRIMARY KEY,
        UNIQUE (run_id, owner, call_id))""",
    "CREATE INDEX aa_approvals_by_phase ON aa_approvals (phase)",
    "CREATE INDEX aa_approvals_by_rejoin_key ON aa_approvals (run_id, owner, rejoin_key)",
)
_COLUMNS = "approval_id, owner, run_id, call_id, rejoin_key, status, phase, record, checksum"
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
                _encode(record),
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

    async def _update(self, approval_id: str, change: Change) -> tuple[ApprovalRecord, bool]:
        def update(db: sqlite3.Connection) -> tuple[ApprovalRecord, bool]:
            record = _load(db, approval_id)
            if (changed := change(record)) is None:
                return record, False
            db.execute(
                "UPDATE aa_approvals SET status = ?, phase = ?, record = ?, checksum = ? "
                "WHERE approval_id = ?",
                (*_encode(changed)[5:], approval_id),
            )
            return changed, True

        return await self._checked(self._database.write(update))

    async def _matching(
        self, limit: int | None, **filters: str | None
    ) -> builtins.list[ApprovalRecord]:
        given = {column: value for column, value in filters.items() if value is not None}
        where = " AND ".join(f"{column} = :{column}" for column in given) or "1"

        def select(db: sqlite3.Connection) -> builtins.list[ApprovalRecord]:
            records: builtins.list[ApprovalRecord] = []
            for row in db.execute(f"{_SELECT} WHERE {where} ORDER BY position", given):
                if len(records) == limit:
                    break
                try:
                    records.append(_decode(row))
                except ApprovalStoreCorrupt as error:
                    # One damaged row must not hide the rest of a reviewer's inbox.
                    _log.warning("left out of the list: %s", error)
            return records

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


def _lookup_columns(record: ApprovalRecord) -> tuple[str, ...]:
    request = record.request
    phase = "finished" if record.finished else "started" if record.in_doubt else "waiting"
    ids = (request.approval_id, request.caller.owner, request.run_id, request.call_id)
    return (*ids, request.rejoin_key, record.status, phase)


def _checksum(text: str) -> str:
    return sha256(text.encode("utf-8")).hexdigest()


def _encode(record: ApprovalRecord) -> tuple[str, ...]:
    text = json.dumps(record.model_dump(mode="json"))
    return (*_lookup_columns(record), text, _checksum(text))


def _decode(row: tuple[Any, ...]) -> ApprovalRecord:
    *columns, text, checksum = row
    if not isinstance(text, str) or _checksum(text) != checksum:
        raise corrupt(columns[0], "it does not match its checksum")
    try:
        record = ApprovalRecord.model_validate(json.loads(text))
    except ValueError:
        raise corrupt(columns[0], "it is not a valid record") from None
    if tuple(columns) != _lookup_columns(record):
        raise corrupt(columns[0], "its columns do not match its record")
    return verified(record)
