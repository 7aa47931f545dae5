"""Durable runs in SQL tables."""

from __future__ import annotations

import builtins
import json
import time
from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, select, text

from agent_adapter.exec.checkpoints import RunStatus, StoredRun
from agent_adapter.stores.base import (
    FINISHED,
    run_exists,
    run_not_found,
    run_taken_over,
    stored_run,
)

from ._database import SQLStore, insert, is_sqlite, matching, upsert
from ._engines import EngineSource
from ._tables import checkpoint_tables


class SQLAlchemyCheckpointStore(SQLStore):
    """A `CheckpointStore` for all the workers that reach one database; leases run on its clock.

    Args:
        engine: A URL, or a function that makes an async engine for each event loop.
        prefix: The tables are `<prefix>_runs` and `<prefix>_run_entries`.
        create_schema: Whether to create missing tables on first use.
    """

    def __init__(
        self, engine: EngineSource, *, prefix: str = "aa", create_schema: bool = True
    ) -> None:
        self._runs, self._entries = self._set_up(
            engine, "checkpoints", checkpoint_tables, prefix, "aa", create_schema
        )

    async def create(self, run: StoredRun, entries: Sequence[str]) -> None:
        def add(db: Connection) -> None:
            head = insert(db, self._runs).values(_columns(db, run)).on_conflict_do_nothing()
            if (row_id := db.scalar(head.returning(self._runs.c.id))) is None:
                raise run_exists(run)
            self._add_entries(db, row_id, run, entries)

        await self._database.write(add)

    async def load(self, run_id: str, *, owner: str = "") -> tuple[StoredRun, builtins.list[str]]:
        def read(db: Connection) -> tuple[StoredRun, builtins.list[str]]:
            # One statement, so that no write or purge comes between the head and its entries.
            runs, entries = self._runs, self._entries
            query = select(runs, entries.c.entry).outerjoin(entries, entries.c.run == runs.c.id)
            query = query.where(*matching(runs, run_id=run_id, owner=owner))
            if not (rows := db.execute(query.order_by(entries.c.position)).all()):
                raise run_not_found(run_id)
            head = stored_run(rows[0]._asdict(), server_ahead_s=_ahead(db))
            return head, [row.entry for row in rows if row.entry is not None]

        return await self._database.read(read)

    async def claim(
        self, run: StoredRun, *, lease_until: float, expired_by: float | None = None
    ) -> bool:
        def take(db: Connection) -> bool:
            where, ahead = self._held(run), _ahead(db)
            if expired_by is not None:
                where.append(self._runs.c.lease_until <= expired_by + ahead)
            changes = {"epoch": run.epoch + 1, "lease_until": lease_until and lease_until + ahead}
            return db.execute(self._runs.update().where(*where).values(changes)).rowcount == 1

        return await self._database.write(take)

    async def append(self, run: StoredRun, entries: Sequence[str]) -> None:
        def write(db: Connection) -> None:
            head = self._runs.update().where(*self._held(run)).values(_columns(db, run))
            if (row_id := db.scalar(head.returning(self._runs.c.id))) is None:
                raise run_taken_over(run)
            self._add_entries(db, row_id, run, entries)

        await self._database.write(write)

    async def list(
        self,
        status: RunStatus | None = None,
        *,
        name: str | None = None,
        run_id: str | None = None,
    ) -> builtins.list[StoredRun]:
        where = matching(self._runs, status=status, name=name, run_id=run_id)

        def read(db: Connection) -> builtins.list[StoredRun]:
            ahead = _ahead(db)
            rows = db.execute(select(self._runs).where(*where).order_by("updated_at"))
            return [stored_run(row._asdict(), server_ahead_s=ahead) for row in rows]

        return await self._database.read(read)

    async def purge(self, *, before: float | None = None, owner: str | None = None) -> int:
        runs, entries = self._runs, self._entries
        where = [runs.c.status.in_(FINISHED), *matching(runs, owner=owner)]
        if before is not None:
            where.append(runs.c.updated_at < before)

        def delete_some(db: Connection) -> int:
            some = runs.c.id.in_(select(runs.c.id).where(*where).limit(200))
            doomed = db.scalars(runs.delete().where(some, *where).returning(runs.c.id)).all()
            db.execute(entries.delete().where(entries.c.run.in_(doomed)))
            return len(doomed)

        total = 0
        while count := await self._database.write(delete_some):
            total += count
        return total

    def _held(self, run: StoredRun) -> builtins.list[ColumnElement[bool]]:
        return matching(self._runs, run_id=run.run_id, owner=run.owner, epoch=run.epoch)

    def _add_entries(
        self, db: Connection, row_id: int, run: StoredRun, entries: Sequence[str]
    ) -> None:
        numbered = enumerate(entries, run.length - len(entries))
        if rows := [{"run": row_id, "position": n, "entry": entry} for n, entry in numbered]:
            upsert(db, self._entries, ["run", "position"], *rows)


def _ahead(db: Connection) -> float:
    """By how many seconds the database's clock is ahead of this worker's."""
    if is_sqlite(db):
        return 0.0
    return float(db.scalar(text("SELECT extract(epoch FROM clock_timestamp())"))) - time.time()


def _columns(db: Connection, run: StoredRun) -> dict[str, Any]:
    lease_until = run.lease_until and run.lease_until + _ahead(db)
    return dict(run) | {"waiting": json.dumps(run.waiting), "lease_until": lease_until}
