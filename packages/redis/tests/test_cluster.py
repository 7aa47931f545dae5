import asyncio
import socket
import time
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest
import redis

from agent_adapter.cost import LedgerEntry
from agent_adapter.state import Add, Key
from agent_adapter.stores.redis import (
    RedisApprovalStore,
    RedisBudgetStore,
    RedisCache,
    RedisCheckpointStore,
    RedisEventStream,
    RedisLedger,
    RedisStateStore,
)
from agent_adapter.testing import contracts
from agent_adapter.testing.services import redis_server
from agent_adapter.tracing import Event

KEY = Key("count", "a")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@pytest.fixture(scope="module")
def cluster():
    """Three nodes, which share the slots."""
    settings = ("--cluster-enabled", "yes", "--cluster-port")
    with ExitStack() as stack:
        ports = [free_port() for _ in range(3)]
        urls = [stack.enter_context(redis_server(*settings, str(port))).url for port in ports]
        nodes = [stack.enter_context(redis.Redis.from_url(url)) for url in urls]
        for number, node in enumerate(nodes):
            slots = (16384 * number // 3, 16384 * (number + 1) // 3 - 1)
            node.execute_command("CLUSTER", "ADDSLOTSRANGE", *slots)
            node.execute_command("CLUSTER", "MEET", "127.0.0.1", urlsplit(urls[0]).port, ports[0])
        deadline = time.monotonic() + 60
        while not all(node.cluster("INFO")["cluster_state"] == "ok" for node in nodes):
            assert time.monotonic() < deadline
            time.sleep(0.05)
        yield dict(zip(urls, nodes, strict=True))


@pytest.fixture
def url(cluster):
    for node in cluster.values():
        node.flushall()
    return f"{next(iter(cluster))}?cluster=true"


class TestState(contracts.StateStoreContract):
    @pytest.fixture
    def store(self, opened, url):
        return opened(RedisStateStore, url)


class TestApprovals(contracts.ApprovalStoreContract):
    @pytest.fixture
    def store(self, opened, url):
        return opened(RedisApprovalStore, url)


class TestCheckpoints(contracts.CheckpointStoreContract):
    @pytest.fixture
    def store(self, opened, url):
        return opened(RedisCheckpointStore, url)


class TestBudgets(contracts.BudgetStoreContract):
    @pytest.fixture
    def store(self, opened, url):
        return opened(RedisBudgetStore, url)


class TestCache(contracts.CacheContract):
    @pytest.fixture
    def store(self, opened, url):
        return opened(RedisCache, url)


class TestLedger(contracts.LedgerContract):
    @pytest.fixture
    def store(self, url):
        with RedisLedger(url) as ledger:
            yield ledger


async def test_events_and_costs_are_kept_under_the_default_prefixes(opened, url):
    events, ledger = opened(RedisEventStream, url), opened(RedisLedger, url)
    for run in "abcdef":
        events.emit(Event("custom.a", run, "c", "", 1, {}, ""))
        ledger.record(LedgerEntry(run_id=run, call_id="c", kind="api", cost_usd=2.0))
        assert [number async for number, _ in events.subscribe(run, follow=False)] == [1]
        assert [entry.cost_usd for entry in await ledger.stored_entries(run)] == [2]


async def test_a_burst_of_calls_waits_for_connections(opened, url):
    store = opened(RedisStateStore, url.replace("true", "True"))
    await store.now()
    assert all(await asyncio.gather(*(store.commit([Add(KEY, 1)]) for _ in range(600))))
    assert (await store.get([KEY]))[0].body == 600


async def test_a_cache_whose_cluster_is_down_is_a_miss(opened):
    with redis_server() as gone:
        cache = opened(RedisCache, f"{gone.url}?cluster=true")
    assert await cache.get("a") is None


async def test_a_plain_client_is_told_the_fix(opened, cluster):
    uses = (opened(RedisStateStore, url).get([KEY]) for url in cluster)
    ends = await asyncio.gather(*uses, return_exceptions=True)
    assert sum("add ?cluster=true" in str(end) for end in ends) == 2
