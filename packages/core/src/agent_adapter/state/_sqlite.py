"""State in a SQLite file that the processes of one machine share."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Sequence
from functools import partial
from sqlite3 import Connection
from typing import Any

from agent_adapter._argument_types import checks_types
from agent_adapter._sqlite import Database

from ._migrating import Migrations
from ._old_tables import OLD_TABLES, Statement, Transact, old_tables
from ._port import (
    FORMAT,
    MAX_LABELS,
    Add,
    Check,
    Key,
    Page,
    Record,
    Write,
    applied,
    checked_writes,
)
from ._rows import StateRow, owner_key

Execute = Callable[[str, Any], Any]
_LABELS = StateRow._fields[-MAX_LABELS:]
_SCHEMA = (
    f"""CREATE TABLE aa_state (
        kind TEXT NOT NULL, id TEXT NOT NULL, version TEXT NOT NULL, expires_at REAL,
        owner TEXT NOT NULL, owner_key TEXT NOT NULL, position TEXT NOT NULL,
        {" TEXT, ".join(_LABELS)} TEXT, body TEXT NOT NULL, PRIMARY KEY (kind, id))""",
    "CREATE INDEX aa_state_by_position ON aa_state (kind, position)",
    "CREATE INDEX aa_state_by_owner ON aa_state (kind, owner_key, position)",
    "CREATE INDEX aa_state_by_expiry ON aa_state (expires_at) WHERE expires_at IS NOT NULL",
    *(
        f"CREATE INDEX aa_state_by_{n} ON aa_state (kind, {n}, position) WHERE {n} IS NOT NULL"
        for n in _LABELS
    ),
)
_COLUMNS = ", ".join(StateRow._fields)
_BY_KEY = "WHERE kind = ? AND id = ?"
_SWEEP_EVERY_S = 1.0
_SWEPT_AT_ONCE = 256


@checks_types
class SQLiteStateStore:
    """A `StateStore` in a file that is private to its user. Every commit is synced to disk.

    Args:
        path: The file, which is created if need be.
        timeout: How many seconds a write waits for another process.
    """

    def __init__(self, path: str | os.PathLike[str], *, timeout: float = 5.0) -> None:
        self._database = Database(
            path, name="state", version=FORMAT, schema=_SCHEMA, timeout=timeout, reads=OLD_TABLES
        )
        self._table = SQLiteStateTable("aa_state")
        transact = partial(_transact, self._database)
        self.migrations = Migrations(
            partial(old_tables, transact, partial(freeze_in_sqlite, transact), "aa")
        )

    def close(self) -> None:
        """Close the file; the next use opens it again."""
        self._database.close()

    async def scrub(self) -> bool:
        """Rewrite the file without its deleted text; false if a reader keeps that in the log."""
        return await self._database.scrub()

    async def get(self, keys: Sequence[Key], /) -> list[Record | None]:
        await self.migrations.finish(self)
        return await self._database.read(lambda db: self._table.get(db.execute, keys))

    async def commit(self, writes: Sequence[Write], /) -> bool:
        checked_writes(writes)
        await self.migrations.finish(self)
        return await self._database.write(lambda db: self._table.commit(db.execute, writes))

    async def find(
        self,
        kind: str,
        *,
        owner: str | None = None,
        label: str | None = None,
        after: str | None = None,
        limit: int = 100,
    ) -> Page:
        await self.migrations.finish(self)
        query, values = find_query("aa_state", kind, owner, label, after, limit, now=":now")
        values["now"] = time.time()
        rows = await self._database.read(lambda db: db.execute(query, values).fetchall())
        return page_of(rows, limit)

    async def now(self) -> float:
        return time.time()


class SQLiteStateTable:
    """`get` and `commit` inside a transaction, for any driver's `execute(statement, values)`.

    Args:
        name: The table's name.
    """

    def __init__(self, name: str) -> None:
        self._name = f'"{name}"'
        self._select = f"SELECT {_COLUMNS} FROM {self._name} {_BY_KEY}"
        self._select_bare = self._select.replace("body", "'0'", 1)
        marks = ", ".join("?" * len(StateRow._fields))
        self._replace = f"INSERT OR REPLACE INTO {self._name} ({_COLUMNS}) VALUES ({marks})"
        self._next_sweep = 0.0

    def get(self, execute: Execute, keys: Sequence[Key]) -> list[Record | None]:
        """The live record under each key.

        Args:
            execute: Runs a statement with its values.
            keys: The records to read.
        """
        now = time.time()
        return [_live(execute(self._select, (*key,)).fetchone(), now) for key in keys]

    def commit(self, execute: Execute, writes: Sequence[Write]) -> bool:
        """Make the writes, if all of them hold.

        Args:
            execute: Runs a statement with its values.
            writes: Those of one commit.
        """
        now, changes = time.time(), list[tuple[str, tuple[Any, ...]]]()
        for write in writes:
            select = self._select if isinstance(write, Add) else self._select_bare
            old = execute(select, (*write.key,)).fetchone()
            holds, new = applied(write, _live(old, now, is_whole=isinstance(write, Add)), now)
            if not holds:
                return False
            if isinstance(write, Check):
                continue
            if new is None:
                changes.append((f"DELETE FROM {self._name} {_BY_KEY}", (*write.key,)))
            elif (row := StateRow.of(new))[5:] == (old and tuple(old[5:])):  # spares the indexes
                update = f"UPDATE {self._name} SET version = ?, body = ?, expires_at = ? {_BY_KEY}"
                changes.append((update, (*row[2:5], *write.key)))
            else:
                changes.append((self._replace, (*row,)))
        for change in changes:
            execute(*change)
        if now >= self._next_sweep:
            some = f"SELECT rowid FROM {self._name} WHERE expires_at <= ? LIMIT {_SWEPT_AT_ONCE}"
            swept = execute(f"DELETE FROM {self._name} WHERE rowid IN ({some})", (now,)).rowcount
            # While there is a backlog each commit takes a share of it, so that sweeping keeps up.
            self._next_sweep = now if swept == _SWEPT_AT_ONCE else now + _SWEEP_EVERY_S
        return True


def find_query(
    table: str,
    kind: str,
    owner: str | None,
    label: str | None,
    after: str | None,
    limit: int,
    *,
    now: str,
) -> Statement:
    """`StateStore.find` for SQLite or Postgres, where the expression `now` gives the time.

    Args:
        table: The table's name.
        kind: The kind of the records.
        owner: Keeps those of this caller.
        label: Keeps those with this label.
        after: Where to start.
        limit: The most to return.
        now: An SQL expression for the time, in seconds since 1970.
    """
    values = {"kind": kind, "after": after or "", "limit": limit, "label": label}
    where = f"kind = :kind AND position > :after AND (expires_at IS NULL OR expires_at > {now})"
    if owner is not None:
        where, values["owner"] = f"{where} AND owner_key = :owner", owner_key(owner)
    first = "ORDER BY position LIMIT :limit"
    each = [
        f'SELECT * FROM (SELECT {_COLUMNS} FROM "{table}" WHERE {where} {labelled} {first}) AS s'
        for labelled in ([""] if label is None else [f"AND {name} = :label" for name in _LABELS])
    ]
    return f"{' UNION '.join(each)} {first}", values


def page_of(rows: Sequence[Sequence[Any]], limit: int) -> Page:
    """The page of the rows that a `find_query` gave.

    Args:
        rows: What the query gave.
        limit: The query's limit.
    """
    found = [StateRow._make(row) for row in rows]
    after = found[-1].position if found and len(found) == limit else None
    return Page([row.record() for row in found], after)


async def freeze_in_sqlite(transact: Transact, table: str) -> None:
    """Make every later INSERT and UPDATE of a format 1 table fail.

    Args:
        transact: Runs statements in one transaction.
        table: The table's name.
    """
    trigger = (
        'CREATE TRIGGER IF NOT EXISTS "{0}_no_{1}" BEFORE {1} ON "{0}" '
        "BEGIN SELECT RAISE(ABORT, 'the store is in format 2 now: upgrade Agent Adapter'); END"
    )
    await transact([(trigger.format(table, verb), {}) for verb in ("insert", "update")])


def _live(row: Sequence[Any] | None, now: float, *, is_whole: bool = True) -> Record | None:
    if row is None or (row[4] is not None and row[4] <= now):
        return None
    return StateRow._make(row).record() if is_whole else Record(Key(*row[:2]), row[2], None)


async def _transact(
    database: Database, statements: Sequence[Statement]
) -> list[list[dict[str, Any]]]:
    def run(db: Connection) -> list[list[dict[str, Any]]]:
        db.text_factory = partial(bytes.decode, errors="replace")  # damage fails its own record
        try:
            return [
                [dict(zip((c[0] for c in rows.description), row, strict=True)) for row in rows]
                for rows in (db.execute(*statement) for statement in statements)
            ]
        finally:
            db.text_factory = str

    return await database.write(run)
