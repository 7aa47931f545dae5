import asyncio
import json
import time
import traceback
from pathlib import Path

import pytest
from redis.asyncio import Redis

import agent_adapter as aa
from agent_adapter.approval import CallOutcome
from agent_adapter.errors import ApprovalNotFound, ApprovalStoreCorrupt, ConfigError
from agent_adapter.exec.checkpoints import StoredRun
from agent_adapter.hooks import Rate
from agent_adapter.hooks.builtin.budgets import Hold
from agent_adapter.stores.redis import (
    RedisApprovalStore,
    RedisBudgetStore,
    RedisCache,
    RedisCheckpointStore,
    RedisRateLimitStore,
)

RUN = StoredRun(run_id="run", name="flow", length=1)
HOLD = Hold(key="account", id="a", usd=0.5, expires_at=4e9)


def request(name):
    return aa.ApprovalRequest(approval_id=name, run_id="run", call_id=name, tool="refund")


async def approved(store, name="a"):
    await store.create(request(name))
    await store.decide(name, True)


@pytest.fixture
def resending(server):
    """A client that loses the first reply to each script, and sends it again."""

    class Resending(Redis):
        async def evalsha(self, *arguments):
            await super().evalsha(*arguments)
            return await super().evalsha(*arguments)

    return lambda: Resending.from_url(server.url)


async def test_a_resent_consume_is_true_for_its_sender_alone(opened, resending):
    store = opened(RedisApprovalStore, resending)
    for name in "ab":
        await approved(store, name)
        assert sum(await asyncio.gather(*(store.consume(name) for _ in range(10)))) == 1
        assert (await store.get(name)).starts == 1


async def test_resent_writes_to_a_run_count_once(opened, resending):
    store = opened(RedisCheckpointStore, resending)
    for run_id in "ab":  # the first round also loads the scripts
        run = RUN.model_copy(update={"run_id": run_id})
        await store.create(run, ["1"])
        assert [await store.claim(run, lease_until=1) for _ in range(2)] == [True, False]
        second, third = (run.model_copy(update={"epoch": 2, "length": n}) for n in (2, 3))
        for head, entry in [(second, "2"), (third, "3"), (second, "2")]:
            await store.append(head, [entry])
        assert await store.load(run_id) == (third, ["1", "2", "3"])


async def test_expiry_spares_calls_that_started_and_leaves_nothing_else(opened, raw):
    lasting, brief = opened(RedisApprovalStore), opened(RedisApprovalStore, ttl_s=0.01)
    for name in ("in doubt", "reopened", "done"):
        await approved(lasting, name)
        await brief.consume(name)
    await brief.reopen("reopened", starts=1)
    await brief.finish("done", CallOutcome())
    await brief.create(request("pending"))
    async with asyncio.timeout(20):
        while len(await brief.list()) > 2:
            await asyncio.sleep(0.01)
    assert [record.approval_id for record in await brief.list()] == ["in doubt", "reopened"]
    assert raw.zcard("aa:approval:expiry") == 0
    assert raw.hlen("aa:approval:calls") == len(raw.keys("aa:approval:record:*")) == 2
    with pytest.raises(ApprovalNotFound):
        await brief.get("pending")


async def test_a_worker_with_a_fast_clock_ends_no_lease_and_no_record(opened, monkeypatch):
    runs, approvals = opened(RedisCheckpointStore), opened(RedisApprovalStore, ttl_s=600)
    await runs.create(RUN.model_copy(update={"lease_until": time.time() + 600}), ["1"])
    await approvals.create(request("a"))
    later = time.time() + 3600
    monkeypatch.setattr(time, "time", lambda: later)
    assert not await runs.claim(RUN, lease_until=later + 30, expired_by=later)
    assert (await approvals.get("a")).status == "pending"


async def test_long_lists_and_purges_cross_their_pages(opened, raw):
    approvals, runs = opened(RedisApprovalStore), opened(RedisCheckpointStore)
    names = [str(number) for number in range(230)]
    for name in names:
        await approvals.create(request(name))
        await approvals.decide(name, False)
        await runs.create(RUN.model_copy(update={"run_id": name, "status": "done"}), ["1"])
    assert [record.approval_id for record in await approvals.list()] == names
    assert len(await runs.list()) == await runs.purge() == await approvals.purge() == 230
    assert {key.split(":")[-1] for key in raw.scan_iter()} == {"format", "position"}


async def test_an_edited_record_is_corrupt_and_hides_no_other(opened, raw):
    store = opened(RedisApprovalStore)
    await store.create(request("a"))
    await store.create(request("b"))
    raw.hset("aa:approval:record:a", "status", "approved")
    with pytest.raises(ApprovalStoreCorrupt):
        await store.consume("a")
    assert [record.approval_id for record in await store.list()] == ["b"]


async def test_format_1_still_opens(opened, raw):
    for command in json.loads(Path(__file__).with_name("format_1.json").read_text()):
        raw.execute_command(*command)
    approvals = opened(RedisApprovalStore)
    assert await approvals.list("approved") == [await approvals.find("run", "a")]
    assert await approvals.consume("a")
    runs = opened(RedisCheckpointStore)
    assert (await runs.list("running"), await runs.load("run")) == ([RUN], (RUN, ["first"]))
    assert await opened(RedisBudgetStore).settle(HOLD, 0.5, now=0) == 0.75
    assert await opened(RedisRateLimitStore).take("tool", Rate(1, 1)) > 86400


async def test_a_newer_format_is_refused_untouched(opened, raw):
    raw.set("format", 2)
    for write in (
        opened(RedisApprovalStore, prefix="").create(request("a")),
        opened(RedisCheckpointStore, prefix="").create(RUN, ["1"]),
        opened(RedisBudgetStore, prefix="").reserve(HOLD, max_usd=1, now=0),
        opened(RedisRateLimitStore, prefix="").take("tool", Rate(1, 1)),
    ):
        with pytest.raises(ConfigError, match="is in format 2, and this release reads format 1"):
            await write
    assert (raw.keys(), raw.get("format")) == (["format"], "2")


async def test_workers_share_one_rate_limit(opened):
    registry, waits = aa.Registry(), []
    registry.wrap(lambda: "pong", name="ping", description="Ping.")

    async def sleep(seconds):
        waits.append(seconds)

    for _ in range(5):
        store = opened(RedisRateLimitStore)
        hook = aa.RateLimitHook({"tool": Rate(2, 2000)}, store=store, sleep=sleep)
        assert await aa.Executor(registry, hooks=[hook]).run("ping", {}) == "pong"
    assert waits == pytest.approx([1000, 2000, 3000], abs=60)


async def test_a_failing_cache_is_a_logged_miss(opened, raw, caplog):
    raw.rpush("key", "not a string")
    assert await opened(RedisCache).get("key") is None
    assert "failed with ResponseError" in caplog.text


@pytest.mark.parametrize(
    "url",
    [
        "redis://:hunter2/x@localhost",
        "redis://:hunter2@localhost/one",
        "redis://:hunter2@localhost?x=1",
    ],
)
def test_a_bad_url_is_explained_without_its_password(url):
    with pytest.raises(ConfigError, match="a Redis URL is") as caught:
        aa.open_store(url, "approvals")
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


def test_a_client_in_place_of_a_factory_is_refused():
    with pytest.raises(ConfigError, match="for each event loop"):
        RedisApprovalStore(Redis())
