"""Budgets: the hook that caps spend, and the stores that count it."""

from typing import TYPE_CHECKING

from agent_adapter._lazy import lazy_names

from ._hook import BudgetHook
from ._memory import MemoryBudgetStore
from ._store import BudgetStore, Hold, Reservation

if TYPE_CHECKING:
    from ._sqlite import SQLiteBudgetStore
else:
    __getattr__ = lazy_names(__name__, {"._sqlite": ["SQLiteBudgetStore"]})

__all__ = [
    "BudgetHook",
    "BudgetStore",
    "Hold",
    "MemoryBudgetStore",
    "Reservation",
    "SQLiteBudgetStore",
]
