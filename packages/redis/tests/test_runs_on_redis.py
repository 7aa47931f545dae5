import pytest
from redis import Redis

import agent_adapter as aa
from agent_adapter.runtime import new_id
from agent_adapter.stores.redis import RedisEventStream, RedisLedger
from agent_adapter.testing.contracts import LedgerContract
from agent_adapter.testing.services import redis_server
from agent_adapter.tracing import Event


@pytest.fixture(scope="module")
def url():
    with redis_server() as server:
        yield server.url


async def replayed(events):
    return [pair async for pair in events.subscribe("r", owner="o", follow=False)]


class TestRedisLedger(LedgerContract):
    @pytest.fixture
    def store(self, url):
        with RedisLedger(url, prefix=new_id()) as ledger:
            yield ledger


async def test_format_1_is_read(url):
    with Redis.from_url(url) as client:
        event = '7 {"type": "custom.a", "call_id": "c", "parent_id": "", "ts": 1.0, "data": {}}'
        client.zadd('aa:events:run:["o","r"]', {event: 7})
        entry = '{"run_id": "r", "call_id": "c", "kind": "api", "cost_usd": 2.0}'
        client.hset('aa:ledger:run:["o","r"]', '"c"', entry)
    events, ledger = RedisEventStream(url), aa.open_store(url, "ledger")
    assert await replayed(events) == [(7, Event("custom.a", "r", "c", "", 1, {}, "o"))]
    (entry,) = await ledger.stored_entries("r", owner="o")
    assert entry.cost_usd == 2
    for store in (events, ledger):
        await store.aclose()


async def test_events_whose_write_is_sent_twice_are_kept_once(url):
    class Resending(RedisEventStream):
        async def _save(self, batch):
            await super()._save(batch)
            await super()._save(batch)

    with Resending(url, prefix=new_id()) as events:
        for _ in range(3):
            events.emit(Event("custom.a", "r", ts=1.0, owner="o"))
        assert [position for position, _ in await replayed(events)] == [1, 2, 3]
        await events.aclose()
