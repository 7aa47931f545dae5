"""The state store in one table of Postgres or SQLite."""

from __future__ import annotations

import json
import time
from collections.abc import Sequence
from functools import partial
from hashlib import sha256
from typing import Any

from sqlalchemy import Connection, MetaData, inspect, select, text

from agent_adapter.authoring import checks_types
from agent_adapter.state import Add, Check, Delete, Key, Page, Record, Write
from agent_adapter.stores.base import (
    OLD_TABLES,
    STATE_FORMAT,
    Migrations,
    Senders,
    SQLiteStateTable,
    StateRow,
    accepts_data_loss,
    applied,
    checked_writes,
    find_query,
    may_lose_data,
    other_format,
    page_of,
)

from ._database import Database, is_sqlite
from ._engines import EngineSource
from ._format_1 import old_records
from ._tables import checked_name, formats, state_table

_SWEEP_EVERY_S = 1.0
_SWEPT_AT_ONCE = 256
_SENDER_KEPT_S = 600.0
_NOW = "CAST(extract(epoch FROM statement_timestamp()) AS float8)"
_IS_LIVE = f"(expires_at IS NULL OR expires_at > {_NOW})"
_COLUMNS = ", ".join(StateRow._fields)
_INDEXED = StateRow._fields[5:]
# LATERAL with LIMIT makes each key one look-up, whatever the planner thinks of the table's size.
_GET = f"""
SELECT found.* FROM json_to_recordset(CAST(CAST(:keys AS text) AS json)) AS w(k text, i text),
LATERAL (SELECT {_COLUMNS} FROM "{{0}}" WHERE kind = k AND id = i AND {_IS_LIVE} LIMIT 1) found
"""
# It runs twice in a transaction: to lock the keys, in one order for all, and then to write. A
# statement sees only what was committed when it began, so one run could not do both. The locks
# are advisory since a key that is absent has no row to lock.
_COMMIT = f"""
WITH locked AS (
  SELECT count(pg_advisory_xact_lock(CAST(number AS bigint)))
  FROM json_array_elements_text(CAST(CAST(:locks AS text) AS json)) AS number
), planned AS (
  SELECT w.*, place, found, CASE WHEN verb IN ('add', 'send') THEN CAST(w.body AS numeric) END AS n,
    CASE WHEN verb IN ('add', 'send') THEN coalesce(CAST(counted AS numeric), 0) END AS before
  FROM json_to_recordset(CAST(CAST(:writes AS text) AS json)) AS w(
    verb text, expect text, ceiling numeric, ttl float8, kind text, id text, version text,
    body text, {" text, ".join(_INDEXED)} text)
  LEFT JOIN LATERAL (
    SELECT ctid AS place, version AS found, CASE WHEN expect IS NULL THEN body END AS counted
    FROM "{{0}}" WHERE kind = w.kind AND id = w.id AND {_IS_LIVE} LIMIT 1) stored ON true
), verdict AS (
  SELECT bool_or(verb = 'send' AND before >= n) AS is_resent,
    bool_and(coalesce(expect = coalesce(found, ''), before + n <= ceiling, true)) AS holds
  FROM planned
), due AS (
  SELECT planned.* FROM planned, verdict WHERE holds AND NOT is_resent
), put AS (
  INSERT INTO "{{0}}" ({_COLUMNS})
  SELECT kind, id, version, CASE verb WHEN 'add' THEN CAST(before + n AS text) ELSE body END,
    {_NOW} + ttl, {", ".join(_INDEXED)}
  FROM due WHERE version IS NOT NULL
  ON CONFLICT (kind, id) DO UPDATE
  SET {", ".join(f"{name} = excluded.{name}" for name in StateRow._fields[2:])}
), deleted AS (
  DELETE FROM "{{0}}" t USING due WHERE verb = 'delete' AND t.ctid = place
)
SELECT holds OR is_resent FROM verdict, locked
"""
# It never waits for a lock, so it cannot deadlock with a commit.
_SWEEP = f"""
DELETE FROM "{{0}}" WHERE ctid = ANY(ARRAY(
  SELECT ctid FROM "{{0}}" WHERE expires_at <= {_NOW}
  ORDER BY expires_at LIMIT {_SWEPT_AT_ONCE} FOR UPDATE SKIP LOCKED))
RETURNING 1
"""


@checks_types
class SQLAlchemyStateStore:
    """A `StateStore` for all the workers that reach one Postgres database or SQLite file.

    Args:
        engine: A URL, or a function that makes an async engine for each event loop.
        prefix: The table is `<prefix>_state`.
        create_schema: Whether to create missing tables on first use.
        accept_data_loss: Use a server even if its settings let it lose acknowledged writes.
    """

    def __init__(
        self,
        engine: EngineSource,
        *,
        prefix: str = "aa",
        create_schema: bool = True,
        accept_data_loss: bool = False,
    ) -> None:
        table = state_table(MetaData(), checked_name(prefix))
        is_accepted = isinstance(engine, str) and accepts_data_loss(engine)[1]
        self._database = Database(
            engine,
            "state" if prefix == "aa" else f"state:{prefix}",
            [table],
            create_schema,
            version=STATE_FORMAT,
            vet=partial(_vet, accept_data_loss is True or is_accepted),
            may_resend=True,
        )
        self._table = table.name
        self._in_sqlite = SQLiteStateTable(table.name)
        self._get, self._commit, self._sweep = (
            statement.format(table.name) for statement in (_GET, _COMMIT, _SWEEP)
        )
        self._senders = Senders()
        self._next_sweep = 0.0
        self.migrations = Migrations(partial(old_records, self._database, prefix))

    async def aclose(self) -> None:
        """Close the running loop's connections now, rather than when the loop ends."""
        await self._database.aclose()

    async def get(self, keys: Sequence[Key], /) -> list[Record | None]:
        await self.migrations.finish(self)
        if self._database.is_sqlite:
            return await self._database.read(
                lambda db: self._in_sqlite.get(db.exec_driver_sql, keys)
            )
        wanted = json.dumps([{"k": kind, "i": id} for kind, id in keys])
        rows = await self._database.fetch(self._get, {"keys": wanted})
        found = {Key(row[0], row[1]): StateRow._make(row) for row in rows}
        return [found[key].record() if key in found else None for key in keys]

    async def commit(self, writes: Sequence[Write], /) -> bool:
        checked_writes(writes)
        await self.migrations.finish(self)
        if self._database.is_sqlite:
            return await self._database.write(
                lambda db: self._in_sqlite.commit(db.exec_driver_sql, writes)
            )
        if time.monotonic() >= self._next_sweep:
            self._next_sweep = time.monotonic() + _SWEEP_EVERY_S
            if len(await self._database.fetch(self._sweep, {})) == _SWEPT_AT_ONCE:
                self._next_sweep = 0.0  # each commit takes a share of a backlog
        locks = sorted(_lock_number(self._table, write.key) for write in writes)
        with self._senders.turn() as (sender, number):
            sent = _planned(Add(Key("sender", sender), number, ttl=_SENDER_KEPT_S))
            planned = json.dumps([*map(_planned, writes), sent | {"verb": "send"}])
            rows = await self._database.fetch(
                self._commit,
                {"locks": json.dumps(locks), "writes": "[]"},
                {"locks": "[]", "writes": planned},
            )
        return bool(rows[-1][0])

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
        now = repr(time.time()) if self._database.is_sqlite else _NOW
        query = find_query(self._table, kind, owner, label, after, limit, now=now)
        return page_of(await self._database.fetch(*query), limit)

    async def now(self) -> float:
        if self._database.is_sqlite:
            return time.time()
        return float((await self._database.fetch(f"SELECT {_NOW}", {}))[0][0])


def _vet(accepts_data_loss: bool, db: Connection) -> None:
    """Refuse a database, before anything is written to it."""
    if not accepts_data_loss and not is_sqlite(db):
        settings = ("fsync", "synchronous_commit")
        if off := [name for name in settings if db.scalar(text(f"SHOW {name}")) == "off"]:
            raise may_lose_data("This Postgres", [f"set `{name} = on`" for name in off])
    if inspect(db).has_table(formats.name):
        for name, version in db.execute(select(formats.c.name, formats.c.version)):
            if name in OLD_TABLES and version > STATE_FORMAT:
                raise other_format(f"the database's {name!r} store", version, STATE_FORMAT)


def _lock_number(table: str, key: Key) -> int:
    return int.from_bytes(sha256("\n".join((table, *key)).encode()).digest()[:8], signed=True)


def _planned(write: Write) -> dict[str, Any]:
    planned: dict[str, Any] = {"verb": type(write).__name__.lower(), **write.key._asdict()}
    planned |= {"ceiling": write.ceiling} if isinstance(write, Add) else {"expect": write.expect}
    if isinstance(write, Check | Delete):
        return planned
    _, record = applied(write, None, 0.0)
    assert record is not None
    return planned | StateRow.of(record)._asdict() | {"ttl": write.ttl}
