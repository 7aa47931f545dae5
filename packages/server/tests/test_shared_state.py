"""Two workers on one state store."""

import asyncio
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import redis

import agent_adapter as aa
from agent_adapter.runtime import new_id
from agent_adapter.server import (
    MemoryIdempotencyStore,
    RedisIdempotencyStore,
    StateIdempotencyStore,
    _keys,
)


@pytest.fixture
def worker(shop, connect):
    @shop.registry.tool(effects="write")
    async def charge(hangs: bool = False) -> str:
        """Charge a card."""
        shop.effects.append("charge")
        if hangs and not shop.entered.is_set():
            shop.entered.set()
            await shop.gate.wait()
        return "charged"

    def start(state, **options):
        executor = aa.Executor(shop.registry, limits=options.pop("limits", None))
        return connect(shop.app(executor=executor, state=state, **options), "ann", "rita")

    shop.with_odd_tools()
    return start


@pytest.fixture
def killed(shop, worker, link, monkeypatch, eventually):
    """`await killed(tool)` loses a worker during a keyed call, and gives another's answer."""
    monkeypatch.setattr(_keys, "LEASE_S", 1.0)

    async def kill(tool, arguments=None):
        (ann, _), (there, rita) = worker(state := link()), worker(link())
        first = asyncio.create_task(ann.call(tool, arguments, key="k"))
        await shop.entered.wait()
        state.is_cut = True
        first.cancel()
        await asyncio.wait([first])

        async def answer():
            response = await there.call(tool, arguments, key="k")
            return response.json().get("kind") != "request-in-progress" and response

        return await eventually(answer), there, rita

    return kill


async def test_keys_parked_calls_and_limits_are_shared(shop, worker, link):
    options = {"limits": aa.RunLimits(max_calls=2), "default_run_id": "all"}
    (ann, _), (there, rita) = worker(link(), **options), worker(link(), **options)
    first, again = await ann.call("charge", key="k"), await there.call("charge", key="k")
    assert (again.json(), again.headers["idempotent-replayed"]) == (first.json(), "true")
    await rita.decide(await ann.park(key="p"), edited_args={"amount": 2, "api_key": "s3cret"})
    paid = (await there.call("pay", {"amount": 5}, key="p")).json()
    assert (paid["result"], paid["edited_args"]["amount"]) == ("paid 2", 2)
    assert "s3cret" not in json.dumps(paid)
    assert [(await who.call("charge")).status_code for who in (there, rita)] == [429, 200]


@pytest.mark.parametrize(
    ("settlement", "result", "charges"),
    [({"value": "seen"}, "seen", 1), ({"rerun": True}, "charged", 2)],
)
async def test_a_dead_workers_call_is_in_doubt_until_it_is_settled(
    shop, killed, settlement, result, charges
):
    response, ann, rita = await killed("charge", {"hangs": True})
    assert (response.status_code, response.json()["kind"]) == (409, "recovery-needs-decision")
    (listed,) = (await rita.get("/approvals?status=in_doubt")).json()["approvals"]
    path = f"/approvals/{response.json()['approval_id']}"
    assert (await rita.get(path)).json() == listed
    assert (await ann.post(f"{path}/settle", json=settlement)).status_code == 403
    assert (await rita.post(f"{path}/settle", json={})).status_code == 422
    assert (await rita.post(f"{path}/settle", json=settlement)).status_code == 200
    assert (await ann.call("charge", {"hangs": True}, key="k")).json()["result"] == result
    assert shop.effects == ["charge"] * charges


async def test_a_dead_workers_call_is_in_doubt_even_if_its_tool_declares_no_effects(shop, killed):
    response, _, _ = await killed("slow")
    assert response.json()["approval_id"] and shop.effects == ["slow"]


async def test_a_key_whose_call_is_on_record_only_in_another_store_is_not_rerun(shop, worker, link):
    one, two = (worker("memory://", idempotency=StateIdempotencyStore(link()))[0] for _ in "12")
    first = asyncio.create_task(one.call("slow", key="k"))
    await shop.entered.wait()
    first.cancel()
    await asyncio.wait([first])
    assert (await two.call("slow", key="k")).json()["kind"] == "recovery-needs-decision"
    assert shop.effects == ["slow"]


async def test_an_outage_is_a_503_on_every_route_and_spends_no_key(shop, worker, link):
    ann, rita = worker(state := link())
    parked, state.is_cut = await ann.park(), True
    asked = [ann.call("charge", key="k"), ann.call("pay", {"amount": 1}), rita.decide(parked)]
    for request in [
        *asked,
        rita.get("/readyz"),
        rita.get("/approvals"),
        rita.get("/approvals?status=in_doubt"),
    ]:
        response = await request
        assert (response.status_code, response.json()["retryable"]) == (503, True)
        assert "hunter2" not in response.text
    state.is_cut = False
    assert (await ann.call("charge", key="k")).status_code == 200 and shop.effects == ["charge"]


async def test_a_full_store_refuses_new_keys_and_an_expired_key_is_new(shop, worker):
    now = 0
    keys = MemoryIdempotencyStore(max_entries=3, clock=lambda: now)
    ann, _ = worker(None, idempotency=keys, idempotency_ttl=60)
    assert [(await ann.call("charge", key=k)).status_code for k in "abca"] == [200, 200, 503, 200]
    assert len(shop.effects) == 2
    now = 61
    assert (await ann.call("charge", key="a")).status_code == 200 and len(shop.effects) == 3


async def goes_on_from_format_1(shop, ann, rita):
    done = await ann.call("add", {"a": 1}, key="done", run_id="mine")
    assert (done.json()["result"], done.headers["idempotent-replayed"]) == (2, "true")
    assert (await rita.call("add", {"a": 1}, run_id="mine")).status_code == 403
    assert (await ann.call("slow", key="cut")).json()["kind"] == "recovery-needs-decision"
    assert shop.effects == []


async def test_keys_of_format_1_in_sql_still_hold(shop, worker, tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "keys.db")) as db:
        db.executescript(Path(__file__).with_name("keys_v1.sql").read_text())
    ann, rita = worker(f"sqlite+aiosqlite:///{path}")
    await goes_on_from_format_1(shop, ann, rita)
    await rita.decide(await ann.park(key="parked"))
    assert (await ann.call("pay", {"amount": 5}, key="parked")).json()["result"] == "paid 5"
    assert len(shop.effects) == 1


async def test_keys_of_format_1_in_redis_still_hold(shop, worker, redis_url):
    prefix, sample = new_id(), json.loads(Path(__file__).with_name("keys_v1.json").read_text())
    with redis.Redis.from_url(redis_url) as client:
        for key, value in sample.items():
            client.set(prefix + key, value, ex=600)
    keys = RedisIdempotencyStore(redis_url, prefix=prefix)
    await goes_on_from_format_1(shop, *worker(None, idempotency=keys))
