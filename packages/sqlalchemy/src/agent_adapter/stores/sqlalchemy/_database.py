"""One store's tables: their creation, their format, and transactions on them."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable, Sequence
from hashlib import sha256
from typing import Any, TypeVar

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    MetaData,
    Table,
    func,
    inspect,
    literal,
    select,
)
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import OperationalError
from sqlalchemy.ext.asyncio import AsyncEngine

from agent_adapter.errors import ConfigError
from agent_adapter.runtime import LoopLocal
from agent_adapter.stores.base import other_format

from ._engines import EngineSource, engine_factory
from ._tables import FORMAT, checked_name, formats

T = TypeVar("T")
Tables = TypeVar("Tables", Table, tuple[Table, Table])
_WAL_WAIT_S = 30.0


class Database:
    """Runs sync functions of a connection as transactions, without blocking the event loop."""

    def __init__(
        self, engine: EngineSource, name: str, tables: Sequence[Table], create_schema: bool
    ) -> None:
        self._engines = LoopLocal(engine_factory(engine), close=AsyncEngine.dispose)
        self._name = name
        self._tables = (formats, *tables)
        self._create_schema = create_schema
        self._is_prepared = False
        self._preparing = LoopLocal(asyncio.Lock)

    async def read(self, query: Callable[[Connection], T]) -> T:
        await self._prepare()
        return await self._run(query, is_write=False)

    async def write(self, change: Callable[[Connection], T]) -> T:
        """SQLite has one writer at a time; on Postgres, `change` locks what it reads."""
        await self._prepare()
        return await self._run(change, is_write=True)

    @staticmethod
    def lock(db: Connection, name: str) -> None:
        """Inside `write`: keep other writers that lock `name` waiting until it ends."""
        lock(db, name)

    async def aclose(self) -> None:
        await self._engines.aclose()

    async def _run(self, work: Callable[[Connection], T], *, is_write: bool) -> T:
        def transact(db: Connection) -> T:
            # Whatever the engine's own level is: under autocommit no lock would hold.
            level = "SERIALIZABLE" if is_sqlite(db) else "READ COMMITTED"
            with db.execution_options(isolation_level=level).begin():
                _begin(db, is_write)
                return work(db)

        async with self._engines.get().connect() as connection:
            return await connection.run_sync(transact)

    async def _prepare(self) -> None:
        if self._is_prepared:
            return
        async with self._preparing.get():
            if not self._is_prepared:
                is_recorded = await self._run(self._is_recorded, is_write=False)
                await self._switch_to_wal()
                if not is_recorded:
                    await self._run(self._create, is_write=True)
                self._is_prepared = True

    def _is_recorded(self, db: Connection) -> bool:
        if not inspect(db).has_table(formats.name):
            return False
        version = db.scalar(select(formats.c.version).where(formats.c.name == self._name))
        if version not in (None, FORMAT):
            raise other_format(f"the database's {self._name!r} store", version, FORMAT)
        return version is not None

    def _create(self, db: Connection) -> None:
        lock(db, formats.name)
        if self._is_recorded(db):
            return
        for table in self._tables:
            if inspect(db).has_table(table.name):
                found = {column["name"] for column in inspect(db).get_columns(table.name)}
                if not found.issuperset(table.columns.keys()):
                    raise ConfigError(
                        f"table {table.name!r} holds something else: use another name"
                    )
            elif self._create_schema:
                table.create(db)
            else:
                raise ConfigError(
                    f"table {table.name!r} is missing: run your migrations, "
                    "or pass create_schema=True"
                )
        db.execute(formats.insert().values(name=self._name, version=FORMAT))

    async def _switch_to_wal(self) -> None:
        # SQLite does not wait for other processes here, whatever the busy timeout.
        engine, deadline = self._engines.get(), time.monotonic() + _WAL_WAIT_S
        while engine.name == "sqlite":
            try:
                async with engine.connect() as connection:
                    await connection.run_sync(_on_driver, "PRAGMA journal_mode=WAL")
                return
            except (OperationalError, engine.dialect.loaded_dbapi.OperationalError) as error:
                if "locked" not in str(error) or time.monotonic() > deadline:
                    raise
                await asyncio.sleep(0.005)


class SQLStore:
    """What the stores have in common."""

    _database: Database

    def _set_up(
        self,
        engine: EngineSource,
        kind: str,
        define: Callable[[MetaData, str], Tables],
        name: str,
        default_name: str,
        create_schema: bool,
    ) -> Tables:
        """Define the tables. Their format is recorded under `kind`, with any other name added."""
        defined = define(MetaData(), checked_name(name))
        tables = [defined] if isinstance(defined, Table) else defined
        label = kind if name == default_name else f"{kind}:{name}"
        self._database = Database(engine, label, tables, create_schema)
        return defined

    async def aclose(self) -> None:
        """Close the running loop's connections now, rather than when the loop ends."""
        await self._database.aclose()


def _on_driver(db: Connection, statement: str) -> None:
    """Run `statement` outside any transaction that SQLAlchemy would begin for it."""
    cursor = db.connection.cursor()
    try:
        cursor.execute(statement)
    finally:
        cursor.close()


def _begin(db: Connection, is_write: bool) -> None:
    if not is_sqlite(db):
        if is_write:  # so that a frozen worker cannot keep its locks
            db.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = '30s'")
        return
    if getattr(db.connection.driver_connection, "in_transaction", False):
        db.exec_driver_sql("ROLLBACK")  # the engine's own BEGIN, which takes no lock
    if is_write:
        db.exec_driver_sql("PRAGMA synchronous=FULL")
    db.exec_driver_sql("BEGIN IMMEDIATE" if is_write else "BEGIN")


def is_sqlite(db: Connection) -> bool:
    return db.dialect.name == "sqlite"


def lock(db: Connection, name: str) -> None:
    """Keep other writers that lock `name` waiting until this write ends."""
    if not is_sqlite(db):
        number = int.from_bytes(sha256(name.encode()).digest()[:8], signed=True)
        db.execute(select(func.pg_advisory_xact_lock(literal(number, BigInteger))))


def insert(db: Connection, table: Table) -> postgresql.Insert | sqlite.Insert:
    """An INSERT that can say what to do on a conflict."""
    return sqlite.insert(table) if is_sqlite(db) else postgresql.insert(table)


def upsert(db: Connection, table: Table, key: Sequence[str], *rows: dict[str, Any]) -> None:
    """Add `rows`, in place of any with the same `key` columns."""
    statement = insert(db, table)
    changes = {name: statement.excluded[name] for name in rows[0] if name not in key}
    db.execute(statement.on_conflict_do_update(index_elements=key, set_=changes), rows)


def matching(table: Table, **filters: object) -> list[ColumnElement[bool]]:
    """A condition for each filter that is not None."""
    return [table.c[name] == value for name, value in filters.items() if value is not None]
