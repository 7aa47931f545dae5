"""The SQL of a memory file.

The full-text index holds each term as a hash under its user's own random key. So it has no text
to leave behind, and a search never reads another user's entries.
"""

from __future__ import annotations

import secrets
from collections.abc import Iterable
from hashlib import blake2b
from sqlite3 import Connection
from typing import Any

import numpy as np

from agent_adapter.errors import ToolUsageError
from agent_adapter.ports import MemoryRecord, MemoryScope
from agent_adapter.retrieval import keywords

FORMAT = 1
SCHEMA = (
    """CREATE TABLE aa_memories (
        position INTEGER PRIMARY KEY, id TEXT NOT NULL, user_id TEXT NOT NULL,
        session_id TEXT NOT NULL, agent_id TEXT NOT NULL, created_at REAL NOT NULL,
        expires_at REAL, record TEXT NOT NULL, model TEXT, vector BLOB, UNIQUE (user_id, id))""",
    "CREATE INDEX aa_memories_created ON aa_memories (created_at)",
    "CREATE INDEX aa_memories_expires ON aa_memories (expires_at)",
    "CREATE TABLE aa_memory_keys (user_id TEXT PRIMARY KEY, key BLOB NOT NULL)",
    "CREATE VIRTUAL TABLE aa_memory_terms USING fts5(terms)",
)
IN_SCOPE = "user_id = :user_id AND :session_id IN ('', session_id) AND :agent_id IN ('', agent_id)"
EXPIRED = "(expires_at <= :now OR created_at <= :oldest)"
_LIVE = f"{IN_SCOPE} AND {EXPIRED} IS NOT TRUE"
_MAX_QUERY_TERMS = 256
Filter = dict[str, Any]
Vector = tuple[str, bytes]


def _hashed(db: Connection, user_id: str, terms: Iterable[str]) -> list[str]:
    row = db.execute("SELECT key FROM aa_memory_keys WHERE user_id = ?", (user_id,)).fetchone()
    return (
        [blake2b(t.encode(), digest_size=8, key=row[0]).hexdigest() for t in terms] if row else []
    )


def insert(db: Connection, record: MemoryRecord, vector: Vector | None) -> None:
    """A record takes the place of one with its id in its scope."""
    scope = record.scope
    if same := select(db, "user_id = :user_id AND id = :id", {"id": record.id, **dict(scope)}):
        if same[0].scope != scope:
            raise ToolUsageError("that id is of a memory in another scope: leave the id empty")
        remove(db, f"{IN_SCOPE} AND id = :id", {"id": record.id, **dict(scope)})
    key = (scope.user_id, secrets.token_bytes(16))
    db.execute("INSERT OR IGNORE INTO aa_memory_keys VALUES (?, ?)", key)
    times = (moment and moment.timestamp() for moment in (record.created_at, record.expires_at))
    row = (
        record.id,
        *dict(scope).values(),
        *times,
        record.model_dump_json(),
        *(vector or [None] * 2),
    )
    added = db.execute("INSERT INTO aa_memories VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row)
    terms = " ".join(_hashed(db, scope.user_id, keywords(record.text)))
    db.execute("INSERT INTO aa_memory_terms (rowid, terms) VALUES (?, ?)", (added.lastrowid, terms))


def select(db: Connection, where: str, values: Filter) -> list[MemoryRecord]:
    rows = db.execute(f"SELECT record FROM aa_memories WHERE {where} ORDER BY position", values)
    return [MemoryRecord.model_validate_json(record) for (record,) in rows]


def remove(db: Connection, where: str, values: Filter) -> int:
    rows = db.execute(f"SELECT position, user_id FROM aa_memories WHERE {where}", values).fetchall()
    db.executemany("DELETE FROM aa_memory_terms WHERE rowid = ?", (row[:1] for row in rows))
    db.executemany("DELETE FROM aa_memories WHERE position = ?", (row[:1] for row in rows))
    db.executemany(
        "DELETE FROM aa_memory_keys WHERE user_id = :id "
        "AND NOT EXISTS (SELECT 1 FROM aa_memories WHERE user_id = :id)",
        ({"id": user_id} for user_id in {row[1] for row in rows}),
    )
    return len(rows)


def by_keywords(db: Connection, query: str, scope: MemoryScope, values: Filter) -> list[int]:
    """The positions of the best `values["limit"]` records."""
    terms = list(dict.fromkeys(keywords(query, is_query=True)))[:_MAX_QUERY_TERMS]
    if not (hashed := _hashed(db, scope.user_id, terms)):
        return []
    rows = db.execute(
        "SELECT position FROM aa_memory_terms CROSS JOIN aa_memories "
        f"ON position = aa_memory_terms.rowid WHERE aa_memory_terms MATCH :terms AND {_LIVE} "
        "ORDER BY bm25(aa_memory_terms), position DESC LIMIT :limit",
        values | {"terms": " OR ".join(f'"{term}"' for term in hashed)},
    )
    return [position for (position,) in rows]


def by_meaning(db: Connection, asked: Vector, values: Filter) -> list[int]:
    rows = db.execute(
        f"SELECT position, vector FROM aa_memories WHERE {_LIVE} "
        "AND model = :model AND length(vector) = :size",
        values | {"model": asked[0], "size": len(asked[1])},
    )
    query, found = np.frombuffer(asked[1], "<f4"), list[tuple[float, int]]()
    while some := rows.fetchmany(4096):
        matrix = np.frombuffer(b"".join(row[1] for row in some), "<f4").reshape(len(some), -1)
        scores = matrix @ query
        best = np.argsort(-scores)[: values["limit"]]
        found += ((float(scores[place]), some[place][0]) for place in best if scores[place] > 0)
    return [position for _, position in sorted(found, reverse=True)[: values["limit"]]]
