"""Approvals in a SQL table."""

from __future__ import annotations

import builtins
from functools import partial

from sqlalchemy import ColumnElement, Connection, select

from agent_adapter.approval import ApprovalRecord, ApprovalRequest, ApprovalStatus
from agent_adapter.stores.base import (
    ApprovalRow,
    Change,
    RecordStore,
    approval_not_found,
    id_taken,
    is_purgeable,
    new_record,
    readable,
)

from ._database import SQLStore, insert, matching
from ._engines import EngineSource
from ._tables import approval_table

_PAGE = 500


class SQLAlchemyApprovalStore(SQLStore, RecordStore):
    """An `ApprovalStore` for all the workers that reach one database.

    Args:
        engine: A URL, or a function that makes an async engine for each event loop.
        table: The table's name.
        create_schema: Whether to create missing tables on first use.
    """

    def __init__(
        self, engine: EngineSource, *, table: str = "aa_approvals", create_schema: bool = True
    ) -> None:
        self._table = self._set_up(
            engine, "approvals", approval_table, table, "aa_approvals", create_schema
        )
        self._select = select(*(self._table.c[name] for name in ApprovalRow._fields))

    async def create(self, request: ApprovalRequest) -> ApprovalRecord:
        row = ApprovalRow.of(new_record(request))

        def add(db: Connection) -> ApprovalRecord | None:
            db.execute(insert(db, self._table).on_conflict_do_nothing(), row._asdict())
            return self._one(db, run_id=row.run_id, owner=row.owner, call_id=row.call_id)

        if (record := await self._database.write(add)) is None:
            raise id_taken(row.approval_id)
        return record

    async def get(self, approval_id: str) -> ApprovalRecord:
        return await self._database.read(lambda db: self._load(db, approval_id))

    async def find(self, run_id: str, call_id: str, *, owner: str = "") -> ApprovalRecord | None:
        return await self._database.read(
            lambda db: self._one(db, run_id=run_id, owner=owner, call_id=call_id)
        )

    async def list(
        self,
        status: ApprovalStatus | None = None,
        *,
        run_id: str | None = None,
        owner: str | None = None,
        rejoin_key: str | None = None,
        limit: int | None = None,
    ) -> builtins.list[ApprovalRecord]:
        where = matching(
            self._table, status=status, run_id=run_id, owner=owner, rejoin_key=rejoin_key
        )
        return await self._database.read(partial(self._all, where, limit))

    async def in_doubt(self) -> builtins.list[ApprovalRecord]:
        where = matching(self._table, phase="started")
        return await self._database.read(partial(self._all, where, None))

    async def purge(self, *, before: float | None = None, owner: str | None = None) -> int:
        table = self._table
        where = matching(table, phase="finished", owner=owner)

        def delete_page(after: int, db: Connection) -> tuple[int | None, int]:
            last, records = self._page(db, where, after, _PAGE)
            doomed = [r.approval_id for r in records if is_purgeable(r, before, owner)]
            deleted = db.execute(table.delete().where(table.c.approval_id.in_(doomed), *where))
            return last, deleted.rowcount

        position: int | None = 0
        total = 0
        while position is not None:
            position, count = await self._database.write(partial(delete_page, position))
            total += count
        return total

    async def _update(self, approval_id: str, change: Change) -> tuple[ApprovalRecord, bool]:
        def update(db: Connection) -> tuple[ApprovalRecord, bool]:
            record = self._load(db, approval_id, for_update=True)
            if (changed := change(record)) is None:
                return record, False
            this_row = self._table.update().where(self._table.c.approval_id == approval_id)
            db.execute(this_row.values(ApprovalRow.of(changed)._asdict()))
            return changed, True

        return await self._database.write(update)

    def _load(self, db: Connection, approval_id: str, for_update: bool = False) -> ApprovalRecord:
        # Postgres fails on a NUL, and an id can come straight from a reviewer's request.
        if "\0" in approval_id or not (found := self._one(db, for_update, approval_id=approval_id)):
            raise approval_not_found(approval_id)
        return found

    def _one(self, db: Connection, for_update: bool = False, **key: str) -> ApprovalRecord | None:
        query = self._select.filter_by(**key)
        row = db.execute(query.with_for_update() if for_update else query).first()
        return None if row is None else ApprovalRow._make(row).decode()

    def _all(
        self, where: builtins.list[ColumnElement[bool]], limit: int | None, db: Connection
    ) -> builtins.list[ApprovalRecord]:
        found: builtins.list[ApprovalRecord] = []
        position: int | None = 0
        while position is not None and (limit is None or len(found) < limit):
            position, records = self._page(db, where, position, min(limit or _PAGE, _PAGE))
            found += records
        return found[:limit]

    def _page(
        self, db: Connection, where: builtins.list[ColumnElement[bool]], after: int, size: int
    ) -> tuple[int | None, builtins.list[ApprovalRecord]]:
        """Where the next page starts, if there may be one, and the records of this one."""
        position = self._table.c.position
        query = self._select.add_columns(position).where(position > after, *where)
        rows = db.execute(query.order_by(position).limit(size)).all()
        last = rows[-1][-1] if len(rows) == size else None
        return last, readable(ApprovalRow._make(row[:-1]) for row in rows)
