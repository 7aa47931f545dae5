"""Budgets: the hook that caps spend, and the stores that count it."""

from typing import TYPE_CHECKING

from agent_adapter._lazy import lazy_names

from ._hook import BudgetHook
from ._memory import MemoryBudgetStore
from ._state import StateBudgetStore
from ._store import BudgetStore, Hold, Reservation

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
    "BudgetHook",
    "BudgetStore",
    "Hold",
    "MemoryBudgetStore",
    "Reservation",
    "SQLiteBudgetStore",
    "StateBudgetStore",
]
