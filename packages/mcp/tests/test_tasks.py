import asyncio
import json
from contextlib import asynccontextmanager
from pathlib import Path
from uuid import uuid4

import httpx2
import pytest
from mcp.types import ElicitResult

import agent_adapter as aa
from agent_adapter.errors import AdapterError
from agent_adapter.integrations.mcp import (
    ERROR_KIND_META,
    TASK_ID_META,
    TASKS_EXTENSION,
    MemoryTaskStore,
    RedisTaskStore,
    TaskOptions,
    _tasks,
    mcp_client,
)
from agent_adapter.testing.services import redis_server

PAY = {"name": "pay", "arguments": {"amount": 5}}


@pytest.fixture(scope="module")
def redis_url():
    pytest.importorskip("redis")
    with redis_server() as server:
        yield server.url


@pytest.fixture(params=["memory", "redis"])
async def store(request):
    if request.param == "memory":
        yield MemoryTaskStore()
        return
    url = request.getfixturevalue("redis_url")
    from redis.asyncio import Redis

    store = RedisTaskStore(lambda: Redis.from_url(url), prefix=f"{uuid4()}:")
    yield store
    await store.aclose()


def quick(**options):
    return TaskOptions(**{"threshold_s": 0.01, "poll_interval_s": 0.02, **options})


async def rpc(url, method, user="", **params):
    meta = {
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {
            "extensions": {TASKS_EXTENSION: {}},
            "elicitation": {"form": {}, "url": {}},
        },
    }
    name = params.get("name") or params["taskId"]
    headers = {"mcp-protocol-version": "2026-07-28", "mcp-method": method, "mcp-name": name}
    body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": {**params, "_meta": meta}}
    async with httpx2.AsyncClient(verify=False) as http:
        reply = (await http.post(url, json=body, headers=headers | {"x-user": user})).json()
    return reply.get("result") or reply


@pytest.fixture
def reaches(eventually):
    def wait(url, id, status, user=""):
        async def check():
            task = await rpc(url, "tasks/get", user, taskId=id)
            return task if task["status"] == status else None

        return eventually(check)

    return wait


async def test_a_store_keeps_states_and_flags_until_they_expire(store, eventually):
    await store.flag("t", "early")
    await store.put("t", {"n": 1}, 60)
    await store.flag("t", "cancel")
    await store.put("t", {"n": 2}, 60)
    assert await store.get("t") == {"n": 2}
    assert [await store.flagged("t", name) for name in ("cancel", "early")] == [True, False]
    await store.delete("t")
    assert (await store.get("t"), await store.flagged("t", "cancel")) == (None, False)
    await store.put("brief", {}, 0.01)

    async def is_gone():
        return await store.get("brief") is None

    await eventually(is_gone)


async def test_a_full_memory_store_drops_only_what_has_expired():
    now = 0
    store = MemoryTaskStore(max_entries=1, clock=lambda: now)
    await store.put("a", {}, 10)
    with pytest.raises(AdapterError, match="all in use"):
        await store.put("b", {}, 10)
    now = 11
    await store.put("b", {"n": 1}, 10)
    assert await store.get("b") == {"n": 1}


async def test_any_worker_serves_a_task_to_its_owner_only(shop, served, store, by_header, reaches):
    options = {"tasks": quick(store=store), "principal": by_header}
    async with served(**options) as one, served(**options) as two:
        id = (await rpc(one, "tools/call", "ann", name="slow"))["taskId"]
        for method in ("tasks/get", "tasks/cancel", "tasks/update"):
            assert (await rpc(two, method, "bob", taskId=id))["error"]["code"] == -32602
        assert (await rpc(two, "tasks/get", "ann", taskId=id))["statusMessage"] == "half way"
        await rpc(two, "tasks/cancel", "ann", taskId=id)
        await reaches(two, id, "cancelled", "ann")
        assert shop.log == ["started", "cancelled"]

        id = (await rpc(one, "tools/call", "ann", name="slow"))["taskId"]
        shop.release.set()
        assert (await reaches(two, id, "completed", "ann"))["result"]["content"][0][
            "text"
        ] == "done"


async def test_a_parked_task_links_to_the_reviewers_and_only_they_decide(shop, served, reaches):
    tasks = quick(threshold_s=None, approval_url="https://ops.example/{approval_id}")
    async with served(tasks=tasks) as url:
        id = (await rpc(url, "tools/call", **PAY))["taskId"]
        ((key, visit),) = (await reaches(url, id, "input_required"))["inputRequests"].items()
        assert visit["params"]["url"] == f"https://ops.example/{key}"
        yes = {key: {"action": "accept", "content": {"approve": True}}}
        await rpc(url, "tasks/update", taskId=id, inputResponses=yes)
        await reaches(url, id, "working")
        assert shop.paid == []
        await shop.executor.decide(key, True)
        await reaches(url, id, "completed")
    assert shop.paid == [5]


async def test_cancelling_a_parked_task_denies_its_request(shop, served, reaches):
    async with served(tasks=quick(threshold_s=None)) as url:
        id = (await rpc(url, "tools/call", **PAY))["taskId"]
        await rpc(url, "tasks/cancel", taskId=id)
        await reaches(url, id, "cancelled")
    assert await shop.executor.pending() == []


async def test_the_client_follows_a_task_and_answers_its_question(shop, served):
    async def yes(*_):
        return ElicitResult(action="accept", content={"approve": True})

    async with (
        served(tasks=quick(), client_approval=True) as url,
        mcp_client(url, tasks=True, elicitation_callback=yes) as client,
    ):
        assert (await client.call_tool(**PAY)).structured_content == {"result": "paid 5"}
    assert shop.paid == [5]


async def test_a_client_that_stops_waiting_gets_the_id_and_one_that_cancels_ends_the_task(
    shop, served, reaches, eventually
):
    polled = asyncio.Event()

    class Watched(MemoryTaskStore):
        async def get(self, task_id):
            polled.set()
            return await super().get(task_id)

    async with served(tasks=quick(store=Watched())) as url:
        async with mcp_client(url, tasks=True) as client:
            call = asyncio.create_task(client.call_tool("slow"))
            await polled.wait()
            call.cancel()
            await eventually(lambda: "cancelled" in shop.log)
        async with mcp_client(url, tasks=True, task_wait_s=0.05) as client:
            result = await client.call_tool("slow")
        assert (result.is_error, result.meta[ERROR_KIND_META]) == (True, "task-running")
        shop.release.set()
        await reaches(url, result.meta[TASK_ID_META], "completed")


async def test_past_the_cap_a_call_stays_a_plain_call(served):
    async with served(tasks=quick(threshold_s=None, max_per_principal=1)) as url:
        assert (await rpc(url, "tools/call", **PAY))["resultType"] == "task"
        plain = await rpc(url, "tools/call", name="pay", arguments={"amount": 6})
    assert plain["_meta"][ERROR_KIND_META] == "approval-pending"


async def test_a_task_fails_when_its_time_ends(served, reaches):
    async with served(tasks=quick(store=MemoryTaskStore(clock=lambda: 0), ttl_s=0.05)) as url:
        id = (await rpc(url, "tools/call", name="slow"))["taskId"]
        assert "ttl_s" in (await reaches(url, id, "failed"))["error"]["message"]


@pytest.fixture
def orphan(shop, served, link, monkeypatch, eventually):
    """`async with orphan(**call)` gives a task whose worker died, and a second worker."""
    monkeypatch.setattr(_tasks, "LEASE_S", 1.0)

    @asynccontextmanager
    async def lose(**call):
        dying, executor = link(), aa.Executor(shop.registry, state=link())
        async with served(executor=aa.Executor(shop.registry, state=dying), tasks=quick()) as url:
            id = (await rpc(url, "tools/call", **call))["taskId"]

            async def is_under_way():
                return "statusMessage" in await rpc(url, "tasks/get", taskId=id)

            await eventually(is_under_way)
            dying.is_cut = True
        async with served(executor=executor, tasks=quick()) as url:
            yield url, id, executor

    return lose


async def test_a_dead_workers_parked_task_runs_once_it_is_approved(shop, orphan, reaches):
    async with orphan(**PAY) as (url, id, executor):
        (record,) = await executor.pending()
        await executor.decide(
            record.approval_id, aa.Decision(approved=True, edited_args={"amount": 2})
        )
        result = (await reaches(url, id, "completed"))["result"]
    assert shop.paid == [2] and "changed" in result["content"][-1]["text"]


async def test_a_dead_workers_parked_task_can_be_cancelled(shop, orphan, reaches):
    async with orphan(**PAY) as (url, id, executor):
        await rpc(url, "tasks/cancel", taskId=id)
        await reaches(url, id, "cancelled")
        assert await executor.pending() == [] and shop.paid == []


@pytest.mark.parametrize("effects", [None, "write", "read"])
async def test_a_dead_workers_running_task_runs_again_only_if_that_is_harmless(
    shop, orphan, reaches, effects
):
    shop.registry.wrap(shop.slow, name="job", effects=effects)
    async with orphan(name="job") as (url, id, executor):
        shop.release.set()
        task = await reaches(url, id, "completed")
        assert len(await executor.in_doubt()) == (effects != "read")
    assert shop.log.count("started") == 1 + (effects == "read")
    if effects != "read":
        assert task["result"]["_meta"][ERROR_KIND_META] == "recovery-needs-decision"


async def test_tasks_of_format_1_open_and_a_newer_format_is_refused(served, redis_url):
    import redis.asyncio

    prefix, sample = (
        f"{uuid4()}:",
        json.loads(Path(__file__).with_name("tasks_v1.json").read_text()),
    )
    ids = [key.removeprefix("aa:mcp-task:") for key in sample]
    with redis.Redis.from_url(redis_url) as client:
        for id, fields in zip(ids, sample.values(), strict=True):
            client.hset(
                prefix + id, "state", json.dumps(json.loads(fields["state"]) | {"lease": 1})
            )
            client.expire(prefix + id, 600)
    store = RedisTaskStore(lambda: redis.asyncio.Redis.from_url(redis_url), prefix=prefix)
    await store.put("newer", {"format": 3}, 60)
    async with served(tasks=quick(store=store)) as url:
        done, lost, newer = [await rpc(url, "tasks/get", taskId=id) for id in (*ids, "newer")]
    await store.aclose()
    assert done["result"]["structuredContent"] == {"result": "done"}
    assert "is gone" in lost["error"]["message"] and "format 3" in newer["error"]["message"]
