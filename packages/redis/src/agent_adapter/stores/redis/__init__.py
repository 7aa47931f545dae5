"""Approvals, checkpoints, budgets, rate limits and a cache on Redis."""

from ._approvals import RedisApprovalStore
from ._budgets import RedisBudgetStore
from ._cache import RedisCache
from ._checkpoints import RedisCheckpointStore
from ._rate_limits import RedisRateLimitStore

__all__ = [
    "RedisApprovalStore",
    "RedisBudgetStore",
    "RedisCache",
    "RedisCheckpointStore",
    "RedisRateLimitStore",
]
