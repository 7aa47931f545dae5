import asyncio

import pytest

import agent_adapter as aa
from agent_adapter.errors import ToolError
from agent_adapter.runtime import new_id
from agent_adapter.server import (
    MemoryIdempotencyStore,
    RedisIdempotencyStore,
    SQLAlchemyIdempotencyStore,
    StateIdempotencyStore,
    Stored,
)
from agent_adapter.testing.services import postgres_server

ANSWER = Stored("f", 200, {"result": "å\x00"}, headers={"a": "b"})


@pytest.fixture(scope="module")
def postgres_url():
    with postgres_server() as server:
        yield server.url


@pytest.fixture(params=["memory", "redis", "sqlite", "postgres"])
def store(request, tmp_path):
    if request.param == "memory":
        return MemoryIdempotencyStore()
    if request.param == "redis":
        return RedisIdempotencyStore(request.getfixturevalue("redis_url"), prefix=new_id())
    if request.param == "sqlite":
        return SQLAlchemyIdempotencyStore(f"sqlite+aiosqlite:///{tmp_path}/keys.db")
    return SQLAlchemyIdempotencyStore(request.getfixturevalue("postgres_url"), table=new_id("t"))


async def test_one_of_many_gets_the_lease_and_only_it_can_end_it(store):
    claims = await asyncio.gather(*(store.claim("k", "f", ttl=60) for _ in range(20)))
    (lease,) = [claim for claim in claims if claim.state == "new"]
    await store.release("k", "another")
    await store.complete("k", "another", ANSWER, ttl=60)
    await store.update("k", ANSWER, ttl=60)
    held = await store.claim("k", "g", ttl=60)
    assert (held.state, held.fingerprint, held.token) == ("in_progress", "f", "")
    await store.release("k", lease.token)
    lease = await store.claim("k", "f", ttl=60)
    await store.complete("k", lease.token, ANSWER, ttl=60)
    await store.update("k", Stored("g", 500, None), ttl=60)
    assert (await store.claim("k", "f", ttl=60)).stored == ANSWER
    await store.update("k", later := Stored("f", 403, None), ttl=60)
    assert (await store.claim("k", "f", ttl=60)).stored == later


async def test_a_lease_runs_out_and_its_holder_is_fenced(store):
    old = await store.claim("k", "f", ttl=0.02)
    while (await store.claim("k", "g", ttl=60)).state != "new":
        await asyncio.sleep(0.005)
    await store.complete("k", old.token, ANSWER, ttl=60)
    assert (await store.claim("k", "f", ttl=60)).state == "in_progress"


async def test_two_workers_share_keys_and_runs(shop, connect, store):
    ann, bob = connect(shop.app(idempotency=store), "ann", "bob")
    ann_there, bob_there = connect(shop.app(idempotency=store), "ann", "bob")
    first = await ann.call("add", {"a": 1, "b": 2}, key="k", run_id="mine")
    again = await ann_there.call("add", {"b": 2, "a": 1}, key="k", run_id="mine")
    assert (again.json(), again.headers["idempotent-replayed"]) == (first.json(), "true")
    assert (await ann.call("add", {"a": 9}, key="k")).json()["kind"] == "idempotency-key-reused"
    assert (await bob_there.call("add", {"a": 1}, run_id="mine")).status_code == 403
    assert (await bob.call("add", {"a": 5}, key="k")).json()["result"] == 6
    assert shop.effects == [("add", 1, 2), ("add", 5, 1)]


@pytest.mark.parametrize("keys", [None, aa.MemoryCache()], ids=["store", "cache"])
async def test_a_key_that_is_running_is_a_conflict(shop, connect, keys):
    ann = connect(shop.with_odd_tools().app(idempotency=keys), "ann")
    first = asyncio.create_task(ann.call("slow", key="k"))
    await shop.entered.wait()
    second = await ann.call("slow", key="k")
    assert (second.status_code, second.json()["kind"]) == (409, "request-in-progress")
    assert second.headers["retry-after"] == "1"
    shop.gate.set()
    assert (await first).json() == (await ann.call("slow", key="k")).json()
    assert shop.effects == ["slow"]


async def test_a_call_that_was_cut_short_is_not_repeated(shop, connect):
    ann = connect(shop.with_odd_tools().app(), "ann")
    first = asyncio.create_task(ann.call("slow", key="k"))
    await shop.entered.wait()
    first.cancel()
    await asyncio.wait([first])
    assert (await ann.call("slow", key="k")).status_code == 409
    assert shop.effects == ["slow"]


async def test_a_key_is_free_again_only_if_no_effect_can_repeat(shop, connect):
    class Busy(ToolError):
        retryable = True

    keys = []

    @shop.registry.tool(idempotent=True)
    async def flaky(ctx: aa.ToolContext) -> int:
        """Fail once."""
        keys.append(ctx.idempotency_key)
        if len(keys) == 1:
            raise Busy("busy")
        return 1

    ann = connect(shop.with_odd_tools().app(), "ann")
    assert (await ann.call("add", key="a", run_id="r")).status_code == 422
    assert (await ann.call("add", {"a": 1}, key="a", run_id="r")).status_code == 200
    assert [(await ann.call("fail", key="b")).status_code for _ in range(2)] == [500, 500]
    assert shop.effects.count("fail") == 1
    assert [(await ann.call("flaky", key="c")).status_code for _ in range(3)] == [503, 200, 200]
    assert keys == [keys[0]] * 2


async def test_nothing_runs_while_the_store_is_down(shop, connect, link):
    (state := link()).is_cut = True
    app = shop.app(idempotency=StateIdempotencyStore(state))
    response = await connect(app, "ann").call("add", {"a": 1}, key="k")
    assert (response.status_code, response.json()["kind"]) == (503, "store-unavailable")
    assert shop.effects == []
