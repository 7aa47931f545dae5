"""Budgets counted in a SQLite file."""

from __future__ import annotations

import os
from sqlite3 import Connection

from agent_adapter._sqlite import Database

from ._store import (
    LATE_SETTLE_S,
    MAX_NANOS,
    Hold,
    Reservation,
    admit,
    purge_limits,
    to_nanos,
    to_usd,
)

_SCHEMA = (
    """CREATE TABLE aa_budget_accounts (
        key TEXT PRIMARY KEY,
        spent_nanos INTEGER NOT NULL,
        period_end REAL,
        updated_at REAL NOT NULL
    ) WITHOUT ROWID""",
    """CREATE TABLE aa_budget_holds (
        key TEXT NOT NULL,
        id TEXT NOT NULL,
        nanos INTEGER NOT NULL,
        expires_at REAL NOT NULL,
        PRIMARY KEY (key, id)
    ) WITHOUT ROWID""",
    "CREATE INDEX aa_budget_holds_by_expiry ON aa_budget_holds (expires_at)",
)


class SQLiteBudgetStore:
    """A `BudgetStore` for the processes of one host; it waits `timeout` seconds for the file."""

    def __init__(self, path: str | os.PathLike[str], *, timeout: float = 30.0) -> None:
        self._database = Database(path, name="budgets", version=1, schema=_SCHEMA, timeout=timeout)

    async def reserve(
        self, hold: Hold, /, *, max_usd: float | None, now: float, floor_usd: float = 0.0
    ) -> Reservation:
        def change(db: Connection) -> Reservation:
            db.execute("DELETE FROM aa_budget_holds WHERE expires_at < ?", (now - LATE_SETTLE_S,))
            others = db.execute(
                "SELECT nanos FROM aa_budget_holds WHERE key = ? AND id != ? AND expires_at > ?",
                (hold.key, hold.id, now),
            ).fetchall()
            stored, wanted = _spent(db, hold.key), to_nanos(hold.usd)
            spent = max(stored, to_nanos(floor_usd))
            if spent > stored and not others:
                _set_spent(db, hold, spent, now)
            answer = admit(spent, sum(amount for (amount,) in others), wanted, max_usd)
            if answer.granted:
                db.execute(
                    "INSERT OR REPLACE INTO aa_budget_holds VALUES (?, ?, ?, ?)",
                    (hold.key, hold.id, wanted, hold.expires_at),
                )
            return answer

        return await self._database.write(change)

    async def settle(self, hold: Hold, cost_usd: float, /, *, now: float) -> float:
        def change(db: Connection) -> float:
            spent = _spent(db, hold.key)
            if _drop(db, hold) and (cost := to_nanos(cost_usd)):
                spent = min(spent + cost, MAX_NANOS)
                _set_spent(db, hold, spent, now)
            return to_usd(spent)

        return await self._database.write(change)

    async def release(self, hold: Hold, /) -> None:
        await self._database.write(lambda db: _drop(db, hold))

    async def spent(self, key: str, /) -> float:
        return to_usd(await self._database.read(lambda db: _spent(db, key)))

    async def purge(self, *, before: float | None = None) -> int:
        ended_by, live_from = purge_limits(before)

        def delete(db: Connection) -> int:
            db.execute("DELETE FROM aa_budget_holds WHERE expires_at < ?", (live_from,))
            return db.execute(
                "DELETE FROM aa_budget_accounts WHERE period_end <= ? "
                "AND key NOT IN (SELECT key FROM aa_budget_holds)",
                (ended_by,),
            ).rowcount

        return await self._database.write(delete)

    def close(self) -> None:
        """Close the file; the next use opens it again."""
        self._database.close()


def _spent(db: Connection, key: str) -> int:
    row = db.execute("SELECT spent_nanos FROM aa_budget_accounts WHERE key = ?", (key,)).fetchone()
    return row[0] if row else 0


def _set_spent(db: Connection, hold: Hold, nanos: int, now: float) -> None:
    db.execute(
        "INSERT OR REPLACE INTO aa_budget_accounts VALUES (?, ?, ?, ?)",
        (hold.key, nanos, hold.period_end, now),
    )


def _drop(db: Connection, hold: Hold) -> bool:
    query = "DELETE FROM aa_budget_holds WHERE key = ? AND id = ?"
    return db.execute(query, (hold.key, hold.id)).rowcount > 0
