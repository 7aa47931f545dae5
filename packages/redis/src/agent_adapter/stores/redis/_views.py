"""Approvals, checkpoints, budgets and rate limits, each as a view on a Redis state store."""

from __future__ import annotations

from agent_adapter.approval import StateApprovalStore
from agent_adapter.authoring import checks_types
from agent_adapter.exec.checkpoints import StateCheckpointStore
from agent_adapter.hooks import StateRateLimitStore
from agent_adapter.hooks.builtin.budgets import StateBudgetStore

from ._client import ClientSource
from ._format_1 import DEFAULT_PREFIXES
from ._state import DEFAULT_PREFIX, RedisStateStore


class _View:
    def _open(
        self, source: ClientSource, kind: str, prefix: str, accept_data_loss: bool
    ) -> RedisStateStore:
        """With their default prefixes, all the views are on one state store."""
        prefix = DEFAULT_PREFIX if prefix == DEFAULT_PREFIXES[kind] else prefix
        self._redis = RedisStateStore(source, prefix=prefix, accept_data_loss=accept_data_loss)
        return self._redis

    async def aclose(self) -> None:
        """Close the running loop's connections now, rather than when the loop ends."""
        await self._redis.aclose()


@checks_types
class RedisApprovalStore(_View, StateApprovalStore):
    """An `ApprovalStore` on a `RedisStateStore`, whose arguments it takes.

    A request expires `ttl_s` after its last change, unless its call started and has no outcome.
    None keeps every request.

    Args:
        client_factory: A URL, or a function that makes a `redis.asyncio` client for each event
            loop.
        prefix: Starts each key.
        ttl_s: For how many seconds a request is kept after its last change; None is for good.
        accept_data_loss: Whether to use a server that can lose writes that it has acknowledged.
    """

    def __init__(
        self,
        client_factory: ClientSource,
        *,
        prefix: str = "aa:approval:",
        ttl_s: float | None = 604800.0,
        accept_data_loss: bool = False,
    ) -> None:
        state = self._open(client_factory, "approvals", prefix, accept_data_loss)
        super().__init__(state, ttl_s=ttl_s)


@checks_types
class RedisCheckpointStore(_View, StateCheckpointStore):
    """A `CheckpointStore` on a `RedisStateStore`, whose arguments it takes.

    Args:
        client_factory: A URL, or a function that makes a `redis.asyncio` client for each event
            loop.
        prefix: Starts each key.
        accept_data_loss: Whether to use a server that can lose writes that it has acknowledged.
    """

    def __init__(
        self,
        client_factory: ClientSource,
        *,
        prefix: str = "aa:checkpoint:",
        accept_data_loss: bool = False,
    ) -> None:
        super().__init__(self._open(client_factory, "checkpoints", prefix, accept_data_loss))


@checks_types
class RedisBudgetStore(_View, StateBudgetStore):
    """A `BudgetStore` on a `RedisStateStore`, whose arguments it takes.

    Args:
        client_factory: A URL, or a function that makes a `redis.asyncio` client for each event
            loop.
        prefix: Starts each key.
        accept_data_loss: Whether to use a server that can lose writes that it has acknowledged.
    """

    def __init__(
        self,
        client_factory: ClientSource,
        *,
        prefix: str = "aa:budget:",
        accept_data_loss: bool = False,
    ) -> None:
        super().__init__(self._open(client_factory, "budgets", prefix, accept_data_loss))


@checks_types
class RedisRateLimitStore(_View, StateRateLimitStore):
    """For `RateLimitHook(store=)`: buckets on a `RedisStateStore`, whose arguments it takes.

    Args:
        client_factory: A URL, or a function that makes a `redis.asyncio` client for each event
            loop.
        prefix: Starts each key.
        accept_data_loss: Whether to use a server that can lose writes that it has acknowledged.
    """

    def __init__(
        self,
        client_factory: ClientSource,
        *,
        prefix: str = "aa:rate:",
        accept_data_loss: bool = False,
    ) -> None:
        super().__init__(self._open(client_factory, "rates", prefix, accept_data_loss))
