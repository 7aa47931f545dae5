"""Budgets in SQL tables."""

from __future__ import annotations

from sqlalchemy import Connection, select

from agent_adapter.hooks.builtin.budgets import Hold, Reservation
from agent_adapter.stores.base import MAX_NANOS, admit, purge_limits, to_nanos, to_usd

from ._database import SQLStore, lock, matching, upsert
from ._engines import EngineSource
from ._tables import budget_tables


class SQLAlchemyBudgetStore(SQLStore):
    """A `BudgetStore` for all the workers that reach one database.

    Args:
        engine: A URL, or a function that makes an async engine for each event loop.
        prefix: The tables are `<prefix>_budget_accounts` and `<prefix>_budget_holds`.
        create_schema: Whether to create missing tables on first use.
    """

    def __init__(
        self, engine: EngineSource, *, prefix: str = "aa", create_schema: bool = True
    ) -> None:
        self._accounts, self._holds = self._set_up(
            engine, "budgets", budget_tables, prefix, "aa", create_schema
        )

    async def reserve(
        self, hold: Hold, /, *, max_usd: float | None, now: float, floor_usd: float = 0.0
    ) -> Reservation:
        def change(db: Connection) -> Reservation:
            lock(db, hold.key)
            held = self._holds.c
            is_other = (held.key == hold.key, held.id != hold.id, held.expires_at > now)
            others = db.scalars(select(held.nanos).where(*is_other)).all()
            stored, wanted = self._spent(db, hold.key), to_nanos(hold.usd)
            spent = max(stored, to_nanos(floor_usd))
            if spent > stored and not others:
                self._set_spent(db, hold, spent, now)
            answer = admit(spent, sum(others), wanted, max_usd)
            if answer.granted:
                row = {"key": hold.key, "id": hold.id, "nanos": wanted}
                upsert(db, self._holds, ["key", "id"], row | {"expires_at": hold.expires_at})
            return answer

        return await self._database.write(change)

    async def settle(self, hold: Hold, cost_usd: float, /, *, now: float) -> float:
        def change(db: Connection) -> float:
            lock(db, hold.key)
            spent = self._spent(db, hold.key)
            if self._drop(db, hold) and (cost := to_nanos(cost_usd)):
                spent = min(spent + cost, MAX_NANOS)
                self._set_spent(db, hold, spent, now)
            return to_usd(spent)

        return await self._database.write(change)

    async def release(self, hold: Hold, /) -> None:
        await self._database.write(lambda db: self._drop(db, hold))

    async def spent(self, key: str, /) -> float:
        return to_usd(await self._database.read(lambda db: self._spent(db, key)))

    async def purge(self, *, before: float | None = None) -> int:
        accounts, holds = self._accounts, self._holds
        ended_by, live_from = purge_limits(before)

        def delete(db: Connection) -> int:
            db.execute(holds.delete().where(holds.c.expires_at < live_from))
            is_idle = accounts.c.key.not_in(select(holds.c.key))
            ended = accounts.delete().where(accounts.c.period_end <= ended_by, is_idle)
            return db.execute(ended).rowcount

        return await self._database.write(delete)

    def _spent(self, db: Connection, key: str) -> int:
        return db.scalar(select(self._accounts.c.spent_nanos).filter_by(key=key)) or 0

    def _set_spent(self, db: Connection, hold: Hold, nanos: int, now: float) -> None:
        row = {"key": hold.key, "spent_nanos": nanos, "period_end": hold.period_end}
        upsert(db, self._accounts, ["key"], row | {"updated_at": now})

    def _drop(self, db: Connection, hold: Hold) -> bool:
        where = matching(self._holds, key=hold.key, id=hold.id)
        return db.execute(self._holds.delete().where(*where)).rowcount > 0
