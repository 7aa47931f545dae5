"""The tables. They match those of core's SQLite store, so either can open the other's file."""

from __future__ import annotations

import re
from typing import Any

from sqlalchemy import (
    BigInteger,
    Column,
    Double,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
    text,
)

from agent_adapter.authoring import checks_types
from agent_adapter.errors import ConfigError
from agent_adapter.stores.base import StateRow

# SQLite numbers rows only in a key whose type is exactly INTEGER.
_SERIAL = BigInteger().with_variant(Integer(), "sqlite")


def _required(kind: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False) for name in names]


def checked_name(name: str) -> str:
    # Short, since Postgres cuts the names of its indexes at 63 bytes.
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,39}", name):
        raise ConfigError(
            f"table or prefix must be 1 to 40 letters, digits and underscores, got {name!r}"
        )
    return name


@checks_types
def state_table(into: MetaData, prefix: str) -> Table:
    """Define the table `<prefix>_state` of a state store, for a migration tool.

    Args:
        into: The metadata that the migration tool reads.
        prefix: What the table's name starts with.
    """
    name, labels = f"{prefix}_state", [name for name in StateRow._fields if "label" in name]
    # By code point, as every state store sorts, whatever the database's locale.
    sorted_text = Text().with_variant(Text(collation="C"), "postgresql")

    def index(stem: str, *columns: str, without_null: str) -> Index:
        where = text(f"{without_null} IS NOT NULL")
        return Index(f"{name}_by_{stem}", *columns, postgresql_where=where, sqlite_where=where)

    return Table(
        name,
        into,
        *(Column(column, Text, primary_key=True) for column in ("kind", "id")),
        *_required(Text, "version"),
        Column("expires_at", Double),
        *_required(Text, "owner", "owner_key"),
        *_required(sorted_text, "position"),
        *(Column(label, Text) for label in labels),
        *_required(Text, "body"),
        # Every row has a position. The condition keeps Postgres from looking up a key in these.
        index("position", "kind", "position", without_null="position"),
        index("owner", "kind", "owner_key", "position", without_null="position"),
        index("expiry", "expires_at", without_null="expires_at"),
        *(index(label, "kind", label, "position", without_null=label) for label in labels),
    )


def approval_table(into: MetaData, name: str) -> Table:
    return Table(
        name,
        into,
        *_required(Text, "approval_id", "owner", "run_id", "call_id", "rejoin_key"),
        *_required(Text, "status", "phase", "record", "checksum"),
        Column("position", _SERIAL, primary_key=True),
        UniqueConstraint("approval_id"),
        UniqueConstraint("run_id", "owner", "call_id"),
        Index(f"{name}_by_phase", "phase"),
        Index(f"{name}_by_rejoin_key", "run_id", "owner", "rejoin_key"),
    )


def checkpoint_tables(into: MetaData, stem: str) -> tuple[Table, Table]:
    runs = Table(
        f"{stem}_runs",
        into,
        Column("id", _SERIAL, primary_key=True),
        *_required(Text, "run_id", "owner", "name", "status", "waiting", "seal"),
        *_required(Integer, "length", "epoch"),
        *_required(Double, "lease_until", "updated_at"),
        UniqueConstraint("run_id", "owner"),
        Index(f"{stem}_runs_by_status", "status", "name"),
        sqlite_autoincrement=True,
    )
    entries = Table(
        f"{stem}_run_entries",
        into,
        Column("run", BigInteger, primary_key=True),
        Column("position", Integer, primary_key=True),
        *_required(Text, "entry"),
    )
    return runs, entries


def budget_tables(into: MetaData, stem: str) -> tuple[Table, Table]:
    accounts = Table(
        f"{stem}_budget_accounts",
        into,
        Column("key", Text, primary_key=True),
        *_required(BigInteger, "spent_nanos"),
        Column("period_end", Double),
        *_required(Double, "updated_at"),
    )
    holds = Table(
        f"{stem}_budget_holds",
        into,
        Column("key", Text, primary_key=True),
        Column("id", Text, primary_key=True),
        *_required(BigInteger, "nanos"),
        *_required(Double, "expires_at"),
        Index(f"{stem}_budget_holds_by_expiry", "expires_at"),
    )
    return accounts, holds


def ledger_table(into: MetaData, name: str) -> Table:
    return Table(
        name,
        into,
        Column("position", _SERIAL, primary_key=True),
        *_required(Text, "run_id", "owner", "entry_id", "call_id", "kind", "model", "entry"),
        Column("cost_usd", Double),
        *_required(Double, "ended_at"),
        UniqueConstraint("run_id", "owner", "entry_id"),
        Index(f"{name}_by_owner", "owner", "ended_at"),
        Index(f"{name}_by_time", "ended_at"),
    )


def slot_table(into: MetaData, name: str) -> Table:
    return Table(
        name,
        into,
        Column("key", Text, primary_key=True),
        *_required(Text, "value"),
        *_required(Double, "expires_at"),
        Index(f"{name}_by_expiry", "expires_at"),
    )


metadata = MetaData()
"""Every table under its default name, for Alembic's `target_metadata`."""
formats = Table(
    "aa_formats", metadata, Column("name", Text, primary_key=True), *_required(Integer, "version")
)
state_table(metadata, "aa")
ledger_table(metadata, "aa_ledger")
# The rest is format 1, which Alembic would otherwise drop before its rows are moved.
approval_table(metadata, "aa_approvals")
checkpoint_tables(metadata, "aa")
budget_tables(metadata, "aa")
slot_table(metadata, "aa_slots")
Table(
    "aa_threads",
    metadata,
    *(Column(name, Text, primary_key=True) for name in ("owner", "thread_id", "name")),
    Column("version", Integer, primary_key=True),
    *_required(Text, "body"),
)
