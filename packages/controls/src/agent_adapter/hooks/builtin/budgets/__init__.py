"""Budgets: the hook that caps spend, and the stores that count it."""

from typing import TYPE_CHECKING

from agent_adapter.authoring import lazy_names

from ._hook import BudgetHook
from ._memory import MemoryBudgetStore
from ._state import StateBudgetStore
from ._store import (
    LATE_SETTLE_S,
    MAX_NANOS,
    BudgetStore,
    Hold,
    Reservation,
    admit,
    purge_limits,
    to_nanos,
    to_usd,
)

if TYPE_CHECKING:
    from agent_adapter.stores.redis import RedisBudgetStore as RedisBudgetStore
    from agent_adapter.stores.sqlalchemy import SQLAlchemyBudgetStore as SQLAlchemyBudgetStore

    from ._sqlite import SQLiteBudgetStore
else:
    __getattr__ = lazy_names(
        __name__,
        {"._sqlite": ["SQLiteBudgetStore"]},
        {
            "RedisBudgetStore": ("redis", "agent_adapter.stores.redis"),
            "SQLAlchemyBudgetStore": ("sqlalchemy", "agent_adapter.stores.sqlalchemy"),
        },
    )

__all__ = [
    "LATE_SETTLE_S",
    "MAX_NANOS",
    "BudgetHook",
    "BudgetStore",
    "Hold",
    "MemoryBudgetStore",
    "Reservation",
    "SQLiteBudgetStore",
    "StateBudgetStore",
    "admit",
    "purge_limits",
    "to_nanos",
    "to_usd",
]
