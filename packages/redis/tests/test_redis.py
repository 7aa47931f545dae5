import asyncio
import json
import time
import traceback
from contextlib import aclosing, closing, suppress
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import redis
from redis.asyncio import Redis

import agent_adapter as aa
from agent_adapter.approval import CallOutcome, StateApprovalStore
from agent_adapter.cache import digest
from agent_adapter.errors import ApprovalNotFound, ApprovalStoreCorrupt, ConfigError
from agent_adapter.exec.checkpoints import StoredRun
from agent_adapter.hooks import Rate
from agent_adapter.hooks.builtin.budgets import Hold
from agent_adapter.state import Add, Key, Put
from agent_adapter.stores.redis import (
    RedisApprovalStore,
    RedisBudgetStore,
    RedisCache,
    RedisCheckpointStore,
    RedisLedger,
    RedisRateLimitStore,
    RedisStateStore,
)
from agent_adapter.testing.contracts import StateStoreContract
from agent_adapter.testing.services import redis_server

RUN = StoredRun(run_id="run", name="flow", length=1)
HOLD = Hold(key="account", id="a", usd=0.5, expires_at=4e9)
KEY = Key("count", "a")


def request(name):
    return aa.ApprovalRequest(approval_id=name, run_id="run", call_id=name, tool="refund")


def senders(raw):
    return [key.split(":")[-1] for key in raw.scan_iter("*:sender:*")]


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


class TestResentCommits(StateStoreContract):
    @pytest.fixture
    def store(self, opened, resending):
        return opened(RedisStateStore, resending)


NO_CONFIG = ("--rename-command", "CONFIG", "")


@pytest.mark.parametrize(
    ("settings", "says"),
    [
        (("--appendonly", "no"), "set `appendonly yes`"),
        (("--appendfsync", "everysec"), "set `appendfsync always`"),
        (("--no-appendfsync-on-rewrite", "yes"), "no-appendfsync-on-rewrite no"),
        (("--maxmemory-policy", "allkeys-lru"), "maxmemory-policy noeviction"),
        (("--appendonly", "no", *NO_CONFIG), "set `appendonly yes`"),
        (("--maxmemory-policy", "volatile-lru", *NO_CONFIG), "maxmemory-policy noeviction"),
        (("--rename-command", "INFO", "", *NO_CONFIG), "let this user run INFO"),
    ],
)
async def test_a_server_that_can_lose_writes_needs_the_hosts_consent(opened, settings, says):
    with redis_server(*settings) as server, redis.Redis.from_url(server.url) as raw:
        refused = opened(RedisApprovalStore, server.url)
        for use in (refused.list(), refused.create(request("a"))):
            with pytest.raises(ConfigError, match=says):
                await use
        assert raw.keys() == []
        await approved(opened(RedisApprovalStore, server.url, accept_data_loss=True))
        url = f"{server.url}?accept_data_loss=true&socket_timeout=9"
        assert await opened(RedisApprovalStore, url).consume("a")
        for cache in (opened(RedisCache, server.url), opened(RedisCache, url)):
            await cache.set("key", b"value")
            assert await cache.get("key") == b"value"
        assert await opened(RedisLedger, server.url).stored_entries("run") == []


async def test_a_managed_server_with_an_append_only_file_is_used(opened, caplog):
    with redis_server(*NO_CONFIG) as server:
        assert await opened(RedisStateStore, server.url).commit([Add(KEY, 1)])
    assert "appendfsync always" in caplog.text


async def test_a_server_that_is_out_of_memory_takes_no_part_of_a_commit(opened):
    with redis_server() as server, redis.Redis.from_url(server.url) as raw:
        store = opened(RedisStateStore, server.url)
        await store.commit([Add(KEY, 1)])
        raw.config_set("maxmemory", 1)
        with pytest.raises(redis.ResponseError):
            await store.commit([Add(KEY, 1), Put(Key("other", "a"), 0)])
        assert [record.body for record in await store.get([KEY])] == [1]


async def test_a_commit_is_one_command_and_sweeps_what_has_expired(opened, raw):
    store = opened(RedisStateStore)
    await store.commit([Add(KEY, 1)])
    before = set(raw.keys())
    raw.config_resetstat()
    for number in range(20):
        names = [f"{number}.{n}" for n in range(12)]
        await store.commit([Put(Key("k", n), 0, owner=n, labels=(n,), ttl=1e-6) for n in names])
    await store.commit([Add(KEY, 1)])
    assert raw.info("commandstats")["cmdstat_evalsha"]["calls"] == 21
    assert set(raw.keys()) == before


async def test_default_prefixes_share_their_records_and_others_stay_apart(opened, server):
    await opened(RedisApprovalStore).create(request("a"))
    async with aclosing(aa.open_store(server.url, "state")) as state:
        assert (await StateApprovalStore(state).get("a")).status == "pending"
    for prefix in ("", "aa:", "shop:"):
        assert await opened(RedisApprovalStore, prefix=prefix).list() == []


async def test_a_ledger_goes_on_under_a_prefix_whose_records_were_moved(opened, raw):
    ledger = opened(RedisLedger, prefix="shop:")
    assert await ledger.stored_entries("run") == []
    assert await opened(RedisApprovalStore, prefix="shop:").list() == []
    assert (raw.get("shop:format"), await ledger.stored_entries("run")) == ("2 (was 1)", [])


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
    await brief.annotate("in doubt", {"a": "commit sweeps"})
    assert len(raw.keys("*:record:approval:*")) == raw.zcard("aa:state:{aa}:index:approval:") == 2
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
    assert {key.split(":")[-1] for key in raw.scan_iter()} - {"format"} == set(senders(raw))


async def test_an_edited_record_is_corrupt_and_hides_no_other(opened, raw):
    store = opened(RedisApprovalStore)
    await store.create(request("a"))
    await store.create(request("b"))
    key = f"aa:state:{{aa}}:record:approval:{digest('a')}"
    raw.hset(key, "body", raw.hget(key, "body").replace("pending", "approved"))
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
    raw.set("format", 3)
    for write in (
        opened(RedisApprovalStore, prefix="").create(request("a")),
        opened(RedisCheckpointStore, prefix="").create(RUN, ["1"]),
        opened(RedisBudgetStore, prefix="").reserve(HOLD, max_usd=1, now=0),
        opened(RedisRateLimitStore, prefix="").take("tool", Rate(1, 1)),
    ):
        with pytest.raises(ConfigError, match="is in format 3, and this release reads format 2"):
            await write
    assert (raw.keys(), raw.get("format")) == (["format"], "3")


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


async def test_a_write_follows_a_failover_behind_one_address(opened, server, raw):
    async def pipe(reader, writer):
        with closing(writer), suppress(ConnectionError):
            while data := await reader.read(65536):
                writer.write(data)

    async def relay(reader, writer):
        relays.append(asyncio.current_task())
        from_server, to_server = await asyncio.open_connection("127.0.0.1", primary)
        await asyncio.gather(pipe(reader, to_server), pipe(from_server, writer))

    with redis_server() as old, redis.Redis.from_url(old.url) as demoted:
        primary, relays = urlsplit(old.url).port, []
        async with await asyncio.start_server(relay, "127.0.0.1") as address:
            url = f"redis://127.0.0.1:{address.sockets[0].getsockname()[1]}"
            async with aclosing(RedisStateStore(url)) as store:
                assert await store.commit([Add(KEY, 1)])
                demoted.replicaof("127.0.0.1", primary := urlsplit(server.url).port)
                assert await store.commit([Add(KEY, 5)])
            await asyncio.gather(*relays)
    assert (await opened(RedisStateStore).get([KEY]))[0].body == 5
