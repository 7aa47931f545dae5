"""Approvals, checkpoints, budgets and a ledger in Postgres or SQLite."""

from ._approvals import SQLAlchemyApprovalStore
from ._budgets import SQLAlchemyBudgetStore
from ._checkpoints import SQLAlchemyCheckpointStore
from ._database import Database as SQLAlchemyDatabase
from ._ledger import SQLAlchemyLedger
from ._slots import SQLAlchemySlotStore
from ._tables import metadata

__all__ = [
    "SQLAlchemyApprovalStore",
    "SQLAlchemyBudgetStore",
    "SQLAlchemyCheckpointStore",
    "SQLAlchemyDatabase",
    "SQLAlchemyLedger",
    "SQLAlchemySlotStore",
    "metadata",
]
