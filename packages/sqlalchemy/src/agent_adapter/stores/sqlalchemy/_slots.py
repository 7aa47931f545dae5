"""Expiring values that change by compare-and-swap, in a SQL table."""

from __future__ import annotations

import time

from sqlalchemy import Connection, select

from ._database import SQLStore, lock, upsert
from ._engines import EngineSource
from ._tables import slot_table

_SWEEP_EVERY_S = 60.0


class SQLAlchemySlotStore(SQLStore):
    """A `SlotStore` for all the workers that reach one database, on the workers' clocks.

    Args:
        engine: A URL, or a function that makes an async engine for each event loop.
        table: The table's name.
        create_schema: Whether to create missing tables on first use.
    """

    def __init__(
        self, engine: EngineSource, *, table: str = "aa_slots", create_schema: bool = True
    ) -> None:
        self._table = self._set_up(engine, "slots", slot_table, table, "aa_slots", create_schema)
        self._swept_at = 0.0

    async def swap(
        self, key: str, expected: str | None, value: str | None, /, *, ttl: float
    ) -> str | None:
        """Replace `expected` with `value`, and return what the slot holds afterwards."""
        table, slot = self._table, self._table.c

        def change(db: Connection) -> str | None:
            lock(db, key)
            now = time.time()
            is_live = (slot.key == key, slot.expires_at > now)
            held: str | None = db.scalar(select(slot.value).where(*is_live))
            if held != expected:
                return held
            if value is None:
                db.execute(table.delete().where(slot.key == key))
            else:
                upsert(db, table, ["key"], {"key": key, "value": value, "expires_at": now + ttl})
            return value

        await self._sweep()
        return await self._database.write(change)

    async def _sweep(self) -> None:
        if (now := time.time()) - self._swept_at >= _SWEEP_EVERY_S:
            self._swept_at = now
            expired = self._table.delete().where(self._table.c.expires_at <= now)
            await self._database.write(lambda db: db.execute(expired))
