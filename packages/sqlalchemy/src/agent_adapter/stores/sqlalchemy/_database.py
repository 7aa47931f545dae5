"""One store's tables: their creation, their format, and transactions on them."""

from __future__ import annotations

import asyncio
import re
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import lru_cache, partial
from hashlib import sha256
from typing import Any, TypeVar

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    Table,
    func,
    inspect,
    literal,
    select,
    text,
)
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import OperationalError
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine

from agent_adapter.errors import ConfigError
from agent_adapter.runtime import LoopLocal
from agent_adapter.stores.base import other_format

from ._engines import EngineSource, engine_factory
from ._tables import formats

T = TypeVar("T")
_WAL_WAIT_S = 30.0
_MOST_STALE_CONNECTIONS = 16
_PARAMETER = re.compile(r":(\w+)")


class Database:
    """Runs sync functions of a connection as transactions, without blocking the event loop."""

    def __init__(
        self,
        engine: EngineSource,
        name: str,
        tables: Sequence[Table],
        create_schema: bool,
        *,
        version: int = 1,
        vet: Callable[[Connection], None] = lambda db: None,
        may_resend: bool = False,
    ) -> None:
        """`vet` raises to refuse the database. With `may_resend`, all work is safe to repeat: it
        is sent again when its connection is lost, which saves a ping before each use.
        """
        factory = engine_factory(engine, pre_ping=not may_resend)
        self._engines = LoopLocal(factory, close=AsyncEngine.dispose)
        self._name, self._version, self._vet = name, version, vet
        self._tables = (formats, *tables)
        self._create_schema = create_schema
        self._resends = _MOST_STALE_CONNECTIONS if may_resend else 0
        self._is_prepared = self._can_pipeline = False
        self._preparing = LoopLocal(asyncio.Lock)

    @property
    def is_sqlite(self) -> bool:
        return self._engines.get().name == "sqlite"

    async def read(self, query: Callable[[Connection], T]) -> T:
        await self._prepare()
        return await self._run(query, is_write=False)

    async def write(self, change: Callable[[Connection], T]) -> T:
        """SQLite has one writer at a time; on Postgres, `change` locks what it reads."""
        await self._prepare()
        return await self._run(change, is_write=True)

    async def fetch(self, statement: str, *values: dict[str, Any]) -> Sequence[Sequence[Any]]:
        """The rows of `statement`, run with each of `values` in turn in one transaction.

        Straight to Postgres through asyncpg, that is one round trip.
        """
        await self._prepare()
        if not self._can_pipeline:
            return await self._run(
                lambda db: [row for each in values for row in db.execute(text(statement), each)],
                is_write=len(values) > 1,
            )
        numbered, names = _numbered(statement)
        arguments = [[each[name] for name in names] for each in values]
        return await self._connected(partial(_pipelined, numbered, arguments))

    async def aclose(self) -> None:
        await self._engines.aclose()

    async def _run(self, work: Callable[[Connection], T], *, is_write: bool) -> T:
        def transact(db: Connection) -> T:
            # Whatever the engine's own level is: under autocommit no lock would hold.
            level = "SERIALIZABLE" if is_sqlite(db) else "READ COMMITTED"
            with db.execution_options(isolation_level=level).begin():
                _begin(db, is_write)
                return work(db)

        return await self._connected(lambda connection: connection.run_sync(transact))

    async def _connected(self, work: Callable[[AsyncConnection], Awaitable[T]]) -> T:
        resends = self._resends
        while True:
            async with self._engines.get().connect() as connection:
                try:
                    return await work(connection)
                except Exception as error:
                    is_lost = connection.invalidated and not isinstance(error, TimeoutError)
                    if not is_lost or (resends := resends - 1) < 0:
                        raise

    async def _prepare(self) -> None:
        if self._is_prepared:
            return
        async with self._preparing.get():
            if not self._is_prepared:
                await self._run(self._vet, is_write=False)
                self._can_pipeline = await self._connected(_can_pipeline)
                is_recorded = await self._run(self._is_recorded, is_write=False)
                await self._switch_to_wal()
                if not is_recorded:
                    await self._run(self._create, is_write=True)
                self._is_prepared = True

    def _is_recorded(self, db: Connection) -> bool:
        if not inspect(db).has_table(formats.name):
            return False
        version = db.scalar(select(formats.c.version).where(formats.c.name == self._name))
        if version not in (None, self._version):
            raise other_format(f"the database's {self._name!r} store", version, self._version)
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
        db.execute(formats.insert().values(name=self._name, version=self._version))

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


async def _can_pipeline(connection: AsyncConnection) -> bool:
    driver: Any = (await connection.get_raw_connection()).driver_connection
    if connection.dialect.driver != "asyncpg" or not hasattr(driver, "fetchmany"):
        return False
    query = "SELECT pg_backend_pid(), current_setting('default_transaction_isolation')"
    process, isolation = (await connection.execute(text(query))).one()
    # A pooler, which may not keep prepared statements, greets a client with an id of its own.
    return bool(process == driver.get_server_pid() and isolation == "read committed")


async def _pipelined(
    statement: str, arguments: list[list[Any]], connection: AsyncConnection
) -> Sequence[Sequence[Any]]:
    driver: Any = (await connection.get_raw_connection()).driver_connection
    try:
        rows: Sequence[Sequence[Any]] = await driver.fetchmany(statement, arguments)
    except Exception as error:
        is_ended = str(getattr(error, "sqlstate", "")).startswith(("08", "57P"))
        if is_ended or isinstance(error, OSError) or driver.is_closed():
            await connection.invalidate()
        raise
    return rows


@lru_cache(maxsize=256)
def _numbered(statement: str) -> tuple[str, list[str]]:
    """`statement` with `$1` and so on in place of `:names`, and those names."""
    names = list(dict.fromkeys(_PARAMETER.findall(statement)))
    return _PARAMETER.sub(lambda found: f"${names.index(found[1]) + 1}", statement), names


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


def upsert(db: Connection, table: Table, key: Sequence[str], *rows: dict[str, Any]) -> None:
    """Add `rows`, in place of any with the same `key` columns."""
    statement = sqlite.insert(table) if is_sqlite(db) else postgresql.insert(table)
    changes = {name: statement.excluded[name] for name in rows[0] if name not in key}
    db.execute(statement.on_conflict_do_update(index_elements=key, set_=changes), rows)


def matching(table: Table, **filters: object) -> list[ColumnElement[bool]]:
    """A condition for each filter that is not None."""
    return [table.c[name] == value for name, value in filters.items() if value is not None]
