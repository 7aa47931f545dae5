"""State in a SQLite file that the processes of one machine share."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Sequence
from sqlite3 import Connection
from typing import Any

from agent_adapter._sqlite import Database

from ._port import FORMAT, Check, Key, Page, Record, Write, applied, checked_writes, cursor_of

_SCHEMA = (
    """CREATE TABLE aa_state (
        kind TEXT NOT NULL, id TEXT NOT NULL, version TEXT NOT NULL, body TEXT NOT NULL,
        owner TEXT NOT NULL, labels TEXT NOT NULL, position TEXT NOT NULL, expires_at REAL,
        PRIMARY KEY (kind, id))""",
    "CREATE INDEX aa_state_by_position ON aa_state (kind, position)",
    "CREATE INDEX aa_state_by_owner ON aa_state (kind, owner, position)",
    "CREATE INDEX aa_state_by_expiry ON aa_state (expires_at) WHERE expires_at IS NOT NULL",
    """CREATE TABLE aa_state_labels (
        kind TEXT NOT NULL, label TEXT NOT NULL, position TEXT NOT NULL, id TEXT NOT NULL,
        PRIMARY KEY (kind, label, position)) WITHOUT ROWID""",
)
_COLUMNS = "s.kind, s.id, s.version, s.body, s.owner, s.labels, s.position, s.expires_at"
_BY_KEY = f"SELECT {_COLUMNS} FROM aa_state s WHERE kind = ? AND id = ?"
_SWEEP_EVERY_S = 1.0
_SWEPT_AT_ONCE = 256


class SQLiteStateStore:
    """A `StateStore` in a file that is private to its user. Every commit is synced to disk.

    `timeout` is how many seconds a write waits for another process.
    """

    def __init__(self, path: str | os.PathLike[str], *, timeout: float = 5.0) -> None:
        self._database = Database(
            path, name="state", version=FORMAT, schema=_SCHEMA, timeout=timeout
        )
        self._next_sweep = 0.0

    def close(self) -> None:
        """Close the file; the next use opens it again."""
        self._database.close()

    async def get(self, keys: Sequence[Key], /) -> list[Record | None]:
        def select(db: Connection) -> list[Record | None]:
            now = time.time()
            return [_live(_stored(db, key), now) for key in keys]

        return await self._database.read(select)

    async def commit(self, writes: Sequence[Write], /) -> bool:
        def change(db: Connection) -> bool:
            now, changes = time.time(), []
            for write in writes:
                old = _stored(db, write.key)
                holds, new = applied(write, _live(old, now), now)
                if not holds:
                    return False
                if not isinstance(write, Check):
                    changes.append((old, new))
            for old, new in changes:
                _replace(db, old, new)
            if now >= self._next_sweep:
                self._sweep(db, now)
            return True

        checked_writes(writes)
        return await self._database.write(change)

    async def find(
        self,
        kind: str,
        *,
        owner: str | None = None,
        label: str | None = None,
        after: str | None = None,
        limit: int = 100,
    ) -> Page:
        source, index = "aa_state s WHERE", "s"
        if label is not None:
            joined = "aa_state_labels l CROSS JOIN aa_state s USING (kind, id)"
            source, index = f"{joined} WHERE l.label = :label AND", "l"
        query = (
            f"SELECT {_COLUMNS} FROM {source} {index}.kind = :kind AND {index}.position > :after "
            + ("" if owner is None else "AND s.owner = :owner ")
            + f"AND coalesce(s.expires_at > :now, 1) ORDER BY {index}.position LIMIT :limit"
        )
        values = {"kind": kind, "label": label, "owner": json.dumps(owner), "after": after or ""}
        values_now = {**values, "now": time.time(), "limit": limit}
        records = await self._database.read(
            lambda db: list(map(_record, db.execute(query, values_now)))
        )
        return Page(records, cursor_of(records[-1]) if len(records) == limit else None)

    async def now(self) -> float:
        return time.time()

    def _sweep(self, db: Connection, now: float) -> None:
        query = f"SELECT {_COLUMNS} FROM aa_state s WHERE expires_at <= ? LIMIT {_SWEPT_AT_ONCE}"
        expired = db.execute(query, (now,)).fetchall()
        for row in expired:
            _replace(db, _record(row), None)
        # While there is a backlog each commit takes a share of it, so that sweeping keeps up.
        self._next_sweep = now if len(expired) == _SWEPT_AT_ONCE else now + _SWEEP_EVERY_S


def _stored(db: Connection, key: Key) -> Record | None:
    row = db.execute(_BY_KEY, key).fetchone()
    return None if row is None else _record(row)


def _live(record: Record | None, now: float) -> Record | None:
    is_expired = record is not None and record.expires_at is not None and record.expires_at <= now
    return None if is_expired else record


def _record(row: tuple[Any, ...]) -> Record:
    kind, id, version, body, owner, labels, position, expires_at = row
    order, listed = position.partition("\x1f")[0], tuple(json.loads(labels))
    return Record(
        Key(kind, id), version, json.loads(body), json.loads(owner), listed, order, expires_at
    )


def _replace(db: Connection, old: Record | None, new: Record | None) -> None:
    before, after = _label_rows(old), _label_rows(new)
    if before - after:
        query = "DELETE FROM aa_state_labels WHERE (kind, label, position, id) = (?, ?, ?, ?)"
        db.executemany(query, before - after)
    if after - before:
        db.executemany("INSERT INTO aa_state_labels VALUES (?, ?, ?, ?)", after - before)
    if new is not None:
        # The owner is JSON too, since a user's id can hold what SQLite's text cannot.
        texts = map(json.dumps, (new.body, new.owner, new.labels))
        row = (*new.key, new.version, *texts, cursor_of(new), new.expires_at)
        db.execute("INSERT OR REPLACE INTO aa_state VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)
    elif old is not None:
        db.execute("DELETE FROM aa_state WHERE kind = ? AND id = ?", old.key)


def _label_rows(record: Record | None) -> set[tuple[str, str, str, str]]:
    if record is None:
        return set()
    return {(record.key.kind, label, cursor_of(record), record.key.id) for label in record.labels}
