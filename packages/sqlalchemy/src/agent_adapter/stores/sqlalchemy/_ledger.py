"""A ledger that keeps its entries in a SQL table."""

from __future__ import annotations

import asyncio
import json
import time
from collections.abc import Sequence
from hashlib import sha256
from typing import Any

from sqlalchemy import ColumnElement, MetaData, func, select

from agent_adapter.authoring import checks_types, require_count
from agent_adapter.cost import Ledger, LedgerEntry, LedgerSink, PriceTable
from agent_adapter.sinks import BatchedStore, BatchWriter

from ._database import Database, matching, upsert
from ._engines import EngineSource
from ._tables import checked_name, ledger_table

_IDENTITY = ("run_id", "owner", "entry_id")
_LONGEST_ID = 200


@checks_types
class SQLAlchemyLedger(BatchedStore, Ledger):
    """A `Ledger` that also writes each entry to a database, from a thread of its own.

    `entries`, `total_usd` and `summary` never wait, and cover what this object recorded. The
    async `stored_entries` and `stored_total_usd` cover every worker.

    Args:
        engine: A URL, or a function that makes an async engine for each event loop.
        table: The table's name.
        create_schema: Whether to create missing tables on first use.
        prices: The price table; `Prices.default()` if None.
        sinks: Each also gets every entry, priced.
        max_queued: With this many entries unwritten, newer ones are dropped with a warning.
    """

    def __init__(
        self,
        engine: EngineSource,
        *,
        table: str = "aa_ledger",
        create_schema: bool = True,
        prices: PriceTable | None = None,
        sinks: Sequence[LedgerSink] = (),
        max_queued: int = 100_000,
    ) -> None:
        self._table = ledger_table(MetaData(), checked_name(table))
        name = "ledger" if table == "aa_ledger" else f"ledger:{table}"
        self._database = Database(engine, name, [self._table], create_schema)
        self._writer = BatchWriter(self._save, require_count("max_queued", max_queued), "ledger")
        super().__init__(prices=prices, sinks=[self._writer, *sinks])

    async def aclose(self) -> None:
        """Close the running loop's connections now, rather than when the loop ends."""
        await self._database.aclose()

    async def stored_entries(
        self, run_id: str | None = None, *, call_id: str | None = None, owner: str | None = None
    ) -> list[LedgerEntry]:
        """The entries of all workers that match, oldest first; None matches anything.

        Args:
            run_id: Keeps those of this run.
            call_id: Keeps those of this call.
            owner: The caller, as `ToolContext.owner` names it.
        """
        where = await self._flushed(run_id=run_id, call_id=call_id, owner=owner)
        query = select(self._table.c.entry).where(*where).order_by("ended_at", "position")
        texts = await self._database.read(lambda db: db.scalars(query).all())
        return [LedgerEntry.model_validate(json.loads(text)) for text in texts]

    async def stored_total_usd(
        self, run_id: str | None = None, *, owner: str | None = None
    ) -> float:
        """The sum of the known costs of all workers; None matches anything.

        Args:
            run_id: Keeps those of this run.
            owner: The caller, as `ToolContext.owner` names it.
        """
        where = await self._flushed(run_id=run_id, owner=owner)
        query = select(func.sum(self._table.c.cost_usd)).where(*where)
        return await self._database.read(lambda db: db.scalar(query)) or 0.0

    async def purge(self, *, before: float | None = None, owner: str | None = None) -> int:
        """Delete the stored entries that match every given filter, and count them.

        Args:
            before: Takes the entries that ended before this time, in seconds since 1970.
            owner: Takes those of this caller.
        """
        where = await self._flushed(owner=owner)
        if before is not None:
            where.append(self._table.c.ended_at < before)
        delete = self._table.delete().where(*where)
        return await self._database.write(lambda db: db.execute(delete).rowcount)

    async def _flushed(self, **filters: str | None) -> list[ColumnElement[bool]]:
        """The conditions for `filters`, once this object's own entries are in the table."""
        if not await asyncio.to_thread(self.flush):
            await self._database.read(lambda db: None)  # raises the cause, if it lasts
            raise TimeoutError("the ledger still has unwritten entries; its log says why")
        return matching(self._table, **{k: v and _storable(v) for k, v in filters.items()})

    async def _save(self, entries: list[LedgerEntry]) -> None:
        latest = {tuple(row[name] for name in _IDENTITY): row for row in map(_row, entries)}
        await self._database.write(lambda db: upsert(db, self._table, _IDENTITY, *latest.values()))


def _row(entry: LedgerEntry) -> dict[str, Any]:
    names = {name: getattr(entry, name) for name in ("run_id", "owner", "call_id", "kind", "model")}
    names["entry_id"] = entry.entry_id or entry.call_id
    return {name: _storable(text) for name, text in names.items()} | {
        "entry": json.dumps(entry.model_dump()),
        "cost_usd": entry.cost_usd,
        "ended_at": entry.ended_at or time.time(),
    }


def _storable(text: str) -> str:
    """`text`, or a digest where the database might refuse it and so hold up every later entry."""
    if len(text) <= _LONGEST_ID and text.isprintable():
        return text
    return "sha256:" + sha256(text.encode(errors="surrogatepass")).hexdigest()
