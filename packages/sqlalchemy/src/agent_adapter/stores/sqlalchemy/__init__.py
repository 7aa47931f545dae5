"""The state store and its views, and a ledger, in Postgres or SQLite."""

from ._database import Database as SQLAlchemyDatabase
from ._ledger import SQLAlchemyLedger
from ._slots import SQLAlchemySlotStore
from ._state import SQLAlchemyStateStore
from ._tables import metadata, state_table
from ._views import SQLAlchemyApprovalStore, SQLAlchemyBudgetStore, SQLAlchemyCheckpointStore

__all__ = [
    "SQLAlchemyApprovalStore",
    "SQLAlchemyBudgetStore",
    "SQLAlchemyCheckpointStore",
    "SQLAlchemyDatabase",
    "SQLAlchemyLedger",
    "SQLAlchemySlotStore",
    "SQLAlchemyStateStore",
    "metadata",
    "state_table",
]
