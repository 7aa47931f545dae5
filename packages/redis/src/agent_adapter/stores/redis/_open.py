"""The entry point for `redis://` and `rediss://` URLs."""

from __future__ import annotations

from collections.abc import Callable

from agent_adapter.stores.base import StoreKind, unsupported_kind

from ._cache import RedisCache
from ._ledger import RedisLedger
from ._state import RedisStateStore
from ._views import RedisApprovalStore, RedisBudgetStore, RedisCheckpointStore

_STORES: dict[str, Callable[[str], object]] = {
    "state": RedisStateStore,
    "approvals": RedisApprovalStore,
    "checkpoints": RedisCheckpointStore,
    "budgets": RedisBudgetStore,
    "cache": RedisCache,
    "ledger": RedisLedger,
}


def open_store(url: str, kind: StoreKind) -> object:
    if kind not in _STORES:
        raise unsupported_kind("Redis", kind, _STORES)
    return _STORES[kind](url)
