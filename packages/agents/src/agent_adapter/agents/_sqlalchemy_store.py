"""Threads in Postgres or SQLite, through SQLAlchemy."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from agent_adapter.errors import MissingDependency

from ._store import Key, ThreadStore

if TYPE_CHECKING:
    from sqlalchemy import ColumnElement, Connection


class SQLAlchemyThreadStore(ThreadStore):
    """Threads for all the workers that reach one database. It needs the `sqlalchemy` extra.

    Args:
        engine: A URL, or a function that makes an async engine for each event loop.
        max_snapshots: How many to keep of each thread, and of each artifact.
        create_schema: Whether to create the table `aa_threads` on first use.
    """

    def __init__(self, engine: Any, *, max_snapshots: int = 20, create_schema: bool = True) -> None:
        super().__init__(max_snapshots)
        try:
            from agent_adapter.stores.sqlalchemy import SQLAlchemyDatabase, metadata
        except ModuleNotFoundError as error:
            raise MissingDependency.for_extra("sqlalchemy", type(self).__name__) from error
        self._table = metadata.tables["aa_threads"]
        self._db = SQLAlchemyDatabase(engine, "threads", [self._table], create_schema)

    async def aclose(self) -> None:
        """Close the running loop's connections now, rather than when the loop ends."""
        await self._db.aclose()

    def _where(self, **values: str) -> list[ColumnElement[bool]]:
        return [self._table.c[name] == value for name, value in values.items()]

    async def _append(self, key: Key, version: int, body: str) -> bool:
        table, column, of_key = self._table, self._table.c.version, self._where(**key._asdict())
        latest = table.select().with_only_columns(column).where(*of_key).order_by(column.desc())

        def change(db: Connection) -> bool:
            self._db.lock(db, f"thread:{key.owner}:{key.thread_id}")
            if (db.scalar(latest.limit(1)) or 0) != version - 1:
                return False
            db.execute(table.insert().values(**key._asdict(), version=version, body=body))
            db.execute(table.delete().where(*of_key, column <= version - self._max_snapshots))
            return True

        return await self._db.write(change)

    async def _rows(self, key: Key, limit: int, up_to: int | None = None) -> list[tuple[int, str]]:
        version = self._table.c.version
        query = self._table.select().where(*self._where(**key._asdict()))
        query = query if up_to is None else query.where(version <= up_to)
        newest = query.order_by(version.desc()).limit(limit)
        return await self._db.read(lambda db: [(r.version, r.body) for r in db.execute(newest)])

    async def _names(self, owner: str, thread_id: str | None) -> list[str]:
        rows, column = self._table.select().distinct(), self._table.c
        if thread_id is None:
            query = rows.with_only_columns(column.thread_id)
            query = query.where(*self._where(owner=owner, name=""))
        else:
            query = rows.with_only_columns(column.name)
            query = query.where(*self._where(owner=owner, thread_id=thread_id), column.name != "")
        return await self._db.read(lambda db: list(db.scalars(query)))

    async def _erase(self, owner: str, thread_id: str) -> bool:
        def change(db: Connection) -> bool:
            self._db.lock(db, f"thread:{owner}:{thread_id}")
            rows = self._where(owner=owner, thread_id=thread_id)
            return db.execute(self._table.delete().where(*rows)).rowcount > 0

        return await self._db.write(change)
