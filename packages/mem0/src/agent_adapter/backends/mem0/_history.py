"""Mem0's own `delete` leaves the text in two tables of its history file; this takes it out."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import unquote


def erase_history(history: Any, ids: Iterable[str], filters: Mapping[str, str]) -> None:
    """Drop the changes of these memories, and the recent messages under Mem0's `filters`."""
    # Mem0 has no call for this, so its connection is used, under its own lock.
    with history._lock:  # noqa: SLF001
        with history.connection as db:
            db.execute("PRAGMA secure_delete = ON")
            before = db.total_changes
            db.executemany("DELETE FROM history WHERE memory_id = ?", [(id,) for id in ids])
            scopes = db.execute("SELECT DISTINCT session_scope FROM messages").fetchall()
            covered = [row for row in scopes if filters.items() <= _parsed(row[0]).items()]
            db.executemany("DELETE FROM messages WHERE session_scope = ?", covered)
        if db.total_changes > before:
            db.execute("VACUUM")  # the file's free space also holds messages that Mem0 has dropped


def _parsed(session_scope: str) -> dict[str, str]:
    pairs = (part.partition("=") for part in session_scope.split("&"))
    return {name: unquote(value) for name, _, value in pairs}
