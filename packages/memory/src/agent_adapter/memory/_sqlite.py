"""A memory in one SQLite file."""

from __future__ import annotations

import math
import os
import time
from collections import defaultdict
from sqlite3 import Connection

from agent_adapter.authoring import checks_types, require_type
from agent_adapter.errors import ConfigError
from agent_adapter.ports import EmbeddingPort, MemoryHit, MemoryRecord, MemoryScope
from agent_adapter.retrieval import unit_vectors
from agent_adapter.stores.base import SQLiteDatabase

from . import _tables
from ._guarded import GuardedMemory, MemoryFailed
from ._tables import EXPIRED, IN_SCOPE, Filter, Vector

# Reciprocal rank fusion: its usual constant, and how many of each ranking it reads.
_RANK_OFFSET, _CANDIDATES = 60, 50


@checks_types
class SQLiteMemory(GuardedMemory):
    """Keyword search, and with an `embedder` search by meaning too, for one machine's processes.

    A delete rewrites the file, so that none of the text is left in it or in its log.

    Args:
        path: The file, which is private to its user.
        embedder: Embeds each record that is added; `reindex` does the earlier ones.
        retention_days: How long a record is kept. Each `add` drops the expired ones.
        timeout: Seconds to wait for another process.
        capture_content: Put texts and queries in events.
    """

    backend = "sqlite"

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        embedder: EmbeddingPort | None = None,
        retention_days: float | None = None,
        timeout: float = 5.0,
        capture_content: bool = False,
    ) -> None:
        super().__init__(retention_days=retention_days, capture_content=capture_content)
        self._embedder = embedder and require_type("embedder", embedder, EmbeddingPort)
        self._model = str(getattr(embedder, "model", ""))
        self._database = SQLiteDatabase(
            path,
            name="memories",
            version=_tables.FORMAT,
            schema=_tables.SCHEMA,
            timeout=timeout,
            secure_delete=True,
        )

    def close(self) -> None:
        """Close the file; the next use opens it again."""
        self._database.close()

    async def purge_expired(self, scope: MemoryScope | None = None) -> int:
        """Erase what has expired, in `scope` or else in all; returns how many records.

        Args:
            scope: Whose memories.
        """
        where = EXPIRED if scope is None else f"{IN_SCOPE} AND {EXPIRED}"
        return await self._asked(self._erase(where, self._filter(scope)))

    async def reindex(self) -> int:
        """Embed each record that has no vector from this embedder; returns how many.

        Raises:
            ConfigError: It has no embedder.
        """
        if self._embedder is None:
            raise ConfigError("reindex needs an embedder: give the SQLiteMemory embedder=")
        stale = "position IN (SELECT position FROM aa_memories WHERE model IS NOT :model LIMIT 512)"
        update = "UPDATE aa_memories SET model = ?, vector = ? WHERE user_id = ? AND id = ?"
        count, values = 0, {"model": self._model}
        while records := await self._select(stale, values):
            vectors = await self._vectors([record.text for record in records])
            rows = [(*v, r.scope.user_id, r.id) for v, r in zip(vectors, records, strict=True)]
            await self._database.write(lambda db, rows=rows: db.executemany(update, rows).rowcount)  # type: ignore[misc]
            count += len(rows)
        return count

    async def _add(self, record: MemoryRecord) -> MemoryRecord:
        vectors = await self._vectors([record.text])

        def write(db: Connection) -> None:
            _tables.remove(db, EXPIRED, self._filter(None))
            _tables.insert(db, record, vectors[0] if vectors else None)

        await self._database.write(write)
        return record

    async def _search(self, query: str, scope: MemoryScope, k: int) -> list[MemoryHit]:
        asked = await self._vectors([query])
        values = self._filter(scope) | {"limit": min(max(k, _CANDIDATES), 2**31)}

        def read(db: Connection) -> list[MemoryHit]:
            rankings = [_tables.by_meaning(db, vector, values) for vector in asked]
            scores: dict[int, float] = defaultdict(float)
            for ranking in (_tables.by_keywords(db, query, scope, values), *rankings):
                for rank, position in enumerate(ranking, 1):
                    scores[position] += 1 / (_RANK_OFFSET + rank)
            return [
                MemoryHit(
                    record=_tables.select(db, "position = :at", {"at": at})[0], score=scores[at]
                )
                for at in sorted(scores, key=scores.__getitem__, reverse=True)[:k]
            ]

        return await self._database.read(read)

    async def _get(self, id: str, scope: MemoryScope) -> MemoryRecord | None:
        found = await self._select(f"{IN_SCOPE} AND id = :id", {"id": id, **dict(scope)})
        return found[0] if found else None

    async def _export(self, scope: MemoryScope) -> list[MemoryRecord]:
        return await self._select(IN_SCOPE, dict(scope))

    async def _delete(self, id: str | None, scope: MemoryScope) -> int:
        where = IN_SCOPE if id is None else f"{IN_SCOPE} AND id = :id"
        return await self._erase(where, {"id": id, **dict(scope)})

    async def _erase(self, where: str, values: Filter) -> int:
        count = await self._database.write(lambda db: _tables.remove(db, where, values))
        if not await self._database.scrub():
            raise MemoryFailed(
                "the records are deleted, but another process is reading the file, so their text "
                "is still in its log: call purge_expired() to finish"
            )
        return count

    async def _select(self, where: str, values: Filter) -> list[MemoryRecord]:
        return await self._database.read(lambda db: _tables.select(db, where, values))

    async def _vectors(self, texts: list[str]) -> list[Vector]:
        rows = () if self._embedder is None else await unit_vectors(self._embedder, texts)
        return [(self._model, row.astype("<f4").tobytes()) for row in rows]

    def _filter(self, scope: MemoryScope | None) -> Filter:
        now, days = time.time(), self.retention_days or math.inf
        return {"now": now, "oldest": now - days * 86400, **dict(scope or ())}
