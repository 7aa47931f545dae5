"""Approvals, checkpoints, budgets, rate limits, events, a ledger and a cache on Redis."""

from ._approvals import RedisApprovalStore
from ._budgets import RedisBudgetStore
from ._cache import RedisCache
from ._checkpoints import RedisCheckpointStore
from ._events import RedisEventStream
from ._ledger import RedisLedger
from ._rate_limits import RedisRateLimitStore
from ._slots import RedisSlotStore

__all__ = [
    "RedisApprovalStore",
    "RedisBudgetStore",
    "RedisCache",
    "RedisCheckpointStore",
    "RedisEventStream",
    "RedisLedger",
    "RedisRateLimitStore",
    "RedisSlotStore",
]
