import pytest
from redis.asyncio import Redis

import agent_adapter as aa
from agent_adapter.cache import RedisCache
from agent_adapter.exec.checkpoints import RedisCheckpointStore
from agent_adapter.hooks.builtin.budgets import RedisBudgetStore
from agent_adapter.stores.redis import RedisStateStore
from agent_adapter.testing import contracts


@pytest.fixture(params=["url", "own client"])
def source(request, server):
    if request.param == "url":
        return server.url
    return lambda: Redis.from_url(server.url, decode_responses=True, protocol=2)


class TestState(contracts.StateStoreContract):
    @pytest.fixture
    def store(self, opened, source):
        return opened(RedisStateStore, source)


class TestApprovals(contracts.ApprovalStoreContract):
    @pytest.fixture
    def store(self, opened, source):
        return opened(aa.RedisApprovalStore, source)


class TestCheckpoints(contracts.CheckpointStoreContract):
    @pytest.fixture
    def store(self, opened, source):
        return opened(RedisCheckpointStore, source)


class TestBudgets(contracts.BudgetStoreContract):
    @pytest.fixture
    def store(self, opened, source):
        return opened(RedisBudgetStore, source)


class TestCache(contracts.CacheContract):
    @pytest.fixture
    def store(self, opened, source):
        if callable(source):
            return opened(RedisCache, None, client_factory=source, prefix="mine:")
        return opened(RedisCache)
