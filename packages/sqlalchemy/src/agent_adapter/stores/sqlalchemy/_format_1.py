"""Reaching the tables of format 1, and closing them to the release that wrote them."""

from __future__ import annotations

from collections.abc import AsyncIterator, Sequence
from functools import partial
from typing import Any

from sqlalchemy import Connection, text
from sqlalchemy.exc import DBAPIError

from agent_adapter.errors import ConfigError
from agent_adapter.stores.base import OldPage, Statement, freeze_in_sqlite, old_tables

from ._database import Database, lock

_CONSTRAINT = "aa_upgraded_to_format_2"
_IS_FROZEN = "SELECT 1 FROM pg_constraint WHERE conrelid = to_regclass(:table) AND conname = :name"
_NOT_ALLOWED = "42501"


def old_records(database: Database, prefix: str, name: str) -> AsyncIterator[OldPage]:
    async def transact(statements: Sequence[Statement]) -> list[list[dict[str, Any]]]:
        def run(db: Connection) -> list[list[dict[str, Any]]]:
            results = (db.execute(text(statement), values) for statement, values in statements)
            return [[*map(dict, rows.mappings())] if rows.returns_rows else [] for rows in results]

        return await database.write(run)

    async def freeze(table: str) -> None:
        if database.is_sqlite:
            await freeze_in_sqlite(transact, table)
        else:
            await database.write(partial(_freeze_in_postgres, f'"{table}"'))

    return old_tables(transact, freeze, prefix, name)


def _freeze_in_postgres(table: str, db: Connection) -> None:
    # A constraint, and not a new name, so that Alembic sees no change that it would undo.
    statement = f"ALTER TABLE {table} ADD CONSTRAINT {_CONSTRAINT} CHECK (false) NOT VALID"
    lock(db, table)
    if db.scalar(text(_IS_FROZEN), {"table": table, "name": _CONSTRAINT}):
        return
    try:
        db.execute(text(statement))
    except DBAPIError as error:
        if getattr(error.orig, "sqlstate", None) != _NOT_ALLOWED:
            raise
        raise ConfigError(
            f"table {table} is in format 1, and must be closed to the earlier release before its "
            f"rows are moved. This user may not do that: run `{statement}` as the table's owner"
        ) from error
