"""Reading the SQL tables of format 1, which are the same in SQLite and in Postgres."""

from __future__ import annotations

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from functools import partial
from typing import Any

from ._migrating import OldPage, OldRecord
from ._port import FORMAT, other_format

Statement = tuple[str, dict[str, Any]]
Transact = Callable[[Sequence[Statement]], Awaitable[list[list[dict[str, Any]]]]]
"""Runs statements with `:named` parameters as one transaction, and gives the rows of each."""

# The default stem of each kind's table names; and by ending, the columns that group their rows.
OLD_TABLES = {
    "approvals": ("aa_approvals", {"": ["approval_id"]}),
    "checkpoints": ("aa", {"_runs": ["id"], "_run_entries": ["run"]}),
    "budgets": ("aa", {"_budget_accounts": ["key"], "_budget_holds": ["key"]}),
    "threads": ("aa_threads", {"": ["owner", "thread_id", "name"]}),
    "slots": ("aa_slots", {"": ["key"]}),
}
_PAGE = 50
_NOTE = f"INSERT INTO aa_formats VALUES (:name, {FORMAT}) ON CONFLICT DO NOTHING"
_VERSION = "SELECT version FROM aa_formats WHERE name = :name"


async def old_tables(
    transact: Transact, freeze: Callable[[str], Awaitable[object]], prefix: str, name: str
) -> AsyncIterator[OldPage]:
    """The old records of `name`. `freeze(table)` makes every later INSERT and UPDATE fail.

    Args:
        transact: Runs statements in one transaction, and returns the rows of each.
        freeze: Closes a table to the old release.
        prefix: What the tables' names start with.
        name: The old store's name, such as "checkpoints".
    """
    if name not in OLD_TABLES:
        return
    default, endings = OLD_TABLES[name]
    stem = default if prefix == "aa" else prefix
    tables = {stem + ending: columns for ending, columns in endings.items()}
    kind = {"name": name if stem == default else f"{name}:{stem}"}
    left = {"name": f"{kind['name']}, still to be moved"}
    _, [found], is_left = await transact([(_NOTE, kind), (_VERSION, kind), (_VERSION, left)])
    if found["version"] == 1:
        for table in tables:  # a running worker of format 1 never reads the number again
            await freeze(table)
        bump = f"UPDATE aa_formats SET version = {FORMAT} WHERE name = :name"
        await transact([(_NOTE, left), (bump, kind)])
    elif found["version"] != FORMAT:
        raise other_format(f"the database's {name!r} store", found["version"], FORMAT)
    elif not is_left:
        return

    def each(verb: str, groups: Sequence[dict[str, Any]]) -> list[Statement]:
        return [
            (f'{verb} FROM "{table}" WHERE ({", ".join(columns)}) = (:{", :".join(group)})', group)
            for group in groups
            for table, columns in tables.items()
        ]

    async def drop(groups: dict[str, dict[str, Any]], moved: list[OldRecord]) -> None:
        await transact(each("DELETE", [groups[old.id] for old in moved]))

    lists = (f'SELECT DISTINCT {", ".join(c)} FROM "{table}"' for table, c in tables.items())
    (keys,) = await transact([(" UNION ".join(lists), {})])
    first = next(iter(tables))
    for start in range(0, len(keys), _PAGE):
        groups = {f"{key} in table {first}": key for key in keys[start : start + _PAGE]}
        rows = iter(await transact(each("SELECT *", list(groups.values()))))
        records = [OldRecord(id, *(next(rows) for _ in tables)) for id in groups]
        yield [old for old in records if old.rows or old.parts], partial(drop, groups)
    if not keys:
        await transact([("DELETE FROM aa_formats WHERE name = :name", left)])
