"""The state store and its views, and a ledger, in Postgres or SQLite."""

from ._ledger import SQLAlchemyLedger
from ._state import SQLAlchemyStateStore
from ._tables import metadata, state_table
from ._views import SQLAlchemyApprovalStore, SQLAlchemyBudgetStore, SQLAlchemyCheckpointStore

__all__ = [
    "SQLAlchemyApprovalStore",
    "SQLAlchemyBudgetStore",
    "SQLAlchemyCheckpointStore",
    "SQLAlchemyLedger",
    "SQLAlchemyStateStore",
    "metadata",
    "state_table",
]
