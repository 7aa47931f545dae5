import json

import pytest

import agent_adapter as aa
from agent_adapter.runtime import new_id
from agent_adapter.server import MemoryEventStream
from agent_adapter.stores.redis import RedisEventStream, RedisLedger
from agent_adapter.tracing import Event

ORDER = {"orders": [{"item": "tea"}]}


@pytest.fixture(params=["memory", "redis"])
def events(request):
    if request.param == "memory":
        yield MemoryEventStream(max_events_per_run=5)
        return
    url = request.getfixturevalue("redis_url")
    with RedisEventStream(url, prefix=new_id(), max_events_per_run=5, poll_s=0.01) as stream:
        yield stream


def types_in(text):
    lines = [line for line in text.splitlines() if line.startswith("data: ")]
    return [json.loads(line.removeprefix("data: "))["type"] for line in lines]


async def test_a_stream_keeps_the_latest_events_of_each_owner(events):
    for number in range(7):
        events.emit(Event("custom.n", "run", data={"n": number, "result": "private"}, owner="a"))
    events.emit(Event("custom.n", "run", owner="b"))

    async def read(after):
        replay = events.subscribe("run", owner="a", after=after, follow=False)
        return [(position, event.data) async for position, event in replay]

    assert await read(5) == [(6, {"n": 5}), (7, {"n": 6})]
    assert await read(7) == []
    assert [position for position, _ in await read(99)] == [3, 4, 5, 6, 7]


async def test_a_run_is_followed_live_and_replayed_from_a_position(shop, connect, live, events):
    ann = connect(live(shop.app(events=events, max_streams=1)), "ann")
    async with ann.stream("GET", "/runs/mine/events") as stream:
        text, chunks = "", stream.aiter_text()
        await anext(chunks)
        assert (await ann.get("/runs/mine/events")).status_code == 429
        await ann.call("order", ORDER, run_id="mine")
        while "tool.finish" not in text or not text.endswith("\n\n"):
            text += await anext(chunks)
    assert types_in(text) == ["tool.start", "tool.progress", "tool.finish"]
    headers = {"Last-Event-ID": "2"}
    while (rest := await ann.get("/runs/mine/events?follow=false", headers=headers)).is_error:
        assert rest.status_code == 429  # until the server sees that the first reader has left
    assert types_in(rest.text) == ["tool.finish"]


@pytest.mark.parametrize("run_id", [None, "chosen"])
async def test_a_run_is_its_owners_alone(shop, connect, run_id):
    ann, *others = connect(shop.app(stream_timeout_s=0.01), "ann", "bob", "rita")
    run_id = (await ann.call("add", {"a": 1}, run_id=run_id)).json()["run_id"]
    for other in others:
        assert (await other.call("add", {"a": 1}, run_id=run_id)).json()["kind"] == "forbidden"
        for part in ("events", "ledger"):
            assert (await other.get(f"/runs/{run_id}/{part}")).status_code == 403
    assert (await ann.get(f"/runs/{run_id}/events")).status_code == 200
    (entry,) = (await ann.get(f"/runs/{run_id}/ledger")).json()["entries"]
    assert entry["model"] == "add"


async def test_a_lost_claim_shows_nothing_of_the_first_owner(shop, connect, events):
    executor = shop.executor()
    ann = connect(shop.app(executor=executor, events=events), "ann")
    bob = connect(shop.app(executor=executor, events=events, idempotency=aa.MemoryCache()), "bob")
    await ann.call("add", {"a": 1}, run_id="r")
    assert types_in((await bob.get("/runs/r/events?follow=false")).text) == []
    assert (await bob.get("/runs/r/ledger")).json()["entries"] == []


async def test_a_redis_ledger_has_every_workers_calls_and_resumes(shop, connect, redis_url):
    with RedisLedger(redis_url) as here, RedisLedger(redis_url) as there:
        ann, rita = connect(shop.app(ledger=here), "ann"), connect(shop.app(ledger=there), "rita")
        await ann.call("add", {"a": 1}, run_id="billed")
        await rita.decide(await ann.park(run_id="billed"))
        assert there.flush()
        entries = (await ann.get("/runs/billed/ledger")).json()["entries"]
    assert [entry["model"] for entry in entries] == ["add", "pay"]
