"""The entry point for `redis://` and `rediss://` URLs."""

from __future__ import annotations

from collections.abc import Callable

from agent_adapter.stores.base import StoreKind, unsupported_kind

from ._approvals import RedisApprovalStore
from ._budgets import RedisBudgetStore
from ._cache import RedisCache
from ._checkpoints import RedisCheckpointStore
from ._ledger import RedisLedger

_STORES: dict[str, Callable[[str], object]] = {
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
