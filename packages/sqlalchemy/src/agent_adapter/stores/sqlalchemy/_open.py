"""The entry point for Postgres and `sqlite+aiosqlite://` URLs."""

from __future__ import annotations

from collections.abc import Callable

from agent_adapter.stores.base import StoreKind, unsupported_kind

from ._ledger import SQLAlchemyLedger
from ._state import SQLAlchemyStateStore
from ._views import SQLAlchemyApprovalStore, SQLAlchemyBudgetStore, SQLAlchemyCheckpointStore

_STORES: dict[str, Callable[[str], object]] = {
    "state": SQLAlchemyStateStore,
    "approvals": SQLAlchemyApprovalStore,
    "checkpoints": SQLAlchemyCheckpointStore,
    "budgets": SQLAlchemyBudgetStore,
    "ledger": SQLAlchemyLedger,
}


def open_store(url: str, kind: StoreKind) -> object:
    if kind not in _STORES:
        raise unsupported_kind("SQLAlchemy", kind, _STORES)
    return _STORES[kind](url)
