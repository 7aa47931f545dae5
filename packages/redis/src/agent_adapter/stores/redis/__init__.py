"""The state store and its views, events, a ledger and a cache on Redis."""

from ._cache import RedisCache
from ._events import RedisEventStream
from ._ledger import RedisLedger
from ._state import RedisStateStore
from ._views import RedisApprovalStore, RedisBudgetStore, RedisCheckpointStore, RedisRateLimitStore

__all__ = [
    "RedisApprovalStore",
    "RedisBudgetStore",
    "RedisCache",
    "RedisCheckpointStore",
    "RedisEventStream",
    "RedisLedger",
    "RedisRateLimitStore",
    "RedisStateStore",
]
