"""Exporting and erasing a caller, across everything that holds something of theirs."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from pydantic import BaseModel

import agent_adapter as aa
from agent_adapter.approval import Grants
from agent_adapter.audit import audit, read_entries, verify
from agent_adapter.cache import MemoryCache
from agent_adapter.errors import ApprovalNotFound, ToolUsageError
from agent_adapter.exec.checkpoints import StateCheckpointStore, StoredRun
from agent_adapter.policy import load_policy
from agent_adapter.runs import record
from agent_adapter.state import MemoryStateStore
from agent_adapter.testing import Call, ScriptedModel

agents = pytest.importorskip("agent_adapter.agents")
memories = pytest.importorskip("agent_adapter.memory")
KEY = b"k" * 32
RULES = {
    "rules": [
        {
            "tools": "mail",
            "allow": False,
            "when": "any(c.to == to for c in calls('mail', per='user'))",
        }
    ]
}


class Order(BaseModel):
    note: str = ""


def clerk(request):
    last = request.messages[-1]
    return (
        "Done."
        if last.role == "tool"
        else Call(*last.content.split(" ", 1)[:1], {"to": last.content})
    )


def shop_on(state, done, **options):
    registry = aa.Registry()

    def act(to: str, password: str = "hunter2") -> str:
        done.append(to)
        return f"sent to {to}"

    registry.wrap(act, name="mail", description="Mail.", effects="write")
    registry.wrap(act, name="refund", description="Refund.", confirm=True)
    registry.wrap(
        act, name="look", description="Look.", effects="read", cache_ttl=600, cache_scope="thread"
    )
    return aa.Executor(registry, state=state, policy=load_policy(RULES), **options)


async def use_everything(executor, memory, user):
    """Each thing that is stored holds the text `<user>-private`."""
    private, where = f"{user}-private", {"executor": executor, "user_id": user, "thread_id": "t"}
    agent = agents.Agent("desk", model=ScriptedModel(clerk), tools=["mail", "refund", "look"])
    for tool in ("look", "mail", "refund"):
        result = await agent.run(f"{tool} {private}", **where)
    await agent.resume(True, decided_by="rita", **where)
    await Grants(executor).for_calls_like(result.pending[0].approval_id, by="rita")
    waiting = (await agent.run(f"refund again {private}", **where)).pending[0].approval_id
    await result.artifacts.save(aa.File(private.encode(), "text/plain", "a.txt"))
    flow = aa.Flow("f", state=Order).node("wait", lambda state: None, pause=True).end("wait")
    await aa.FlowRunner(executor, checkpoint_key=KEY).run(
        flow, Order(note=private), executor.context(user_id=user)
    )
    await memory.add(memories.MemoryRecord(text=private, scope=memories.MemoryScope(user_id=user)))
    return waiting


async def test_nothing_of_the_caller_is_left_in_any_file_and_the_log_still_verifies(tmp_path):
    executor = shop_on(tmp_path / "state.db", [], cache=MemoryCache())
    memory = memories.SQLiteMemory(tmp_path / "memory.db")
    log = audit(executor, folder=tmp_path / "audit", key=KEY)
    options = {"capture_content": True, "capture_confirm_content": True}
    with record(executor, folder=tmp_path / "runs", **options):
        waiting = await use_everything(executor, memory, "annabel")
        await use_everything(executor, memory, "bob")
        bobs = await aa.export_caller(executor, "bob", memories=[memory])
        held = await aa.export_caller(executor, "annabel", memories=[memory])
        erased = await aa.erase_caller(executor, "annabel", memories=[memory], by="dpo")
        assert await aa.export_caller(executor, "bob", memories=[memory]) == bobs
    log.stop()
    kinds = ("approval", "thread-part", "checkpoint-part", "memory", "cache", "recorded-run")
    assert all(
        "annabel-private" in json.dumps(held.data[kind]) and erased.counts[kind] for kind in kinds
    )
    assert not any(text in json.dumps(held.data["approval"]) for text in ("bob-private", "hunter2"))
    assert erased.not_reached == [] and (await aa.export_caller(executor, "annabel")).counts == {}
    files = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    assert not any(b"annabel" in data for data in files) and any(b"bob-private" in d for d in files)
    with pytest.raises(ApprovalNotFound):
        await executor.resume(waiting, True)
    assert verify(tmp_path / "audit", key=KEY).ok
    (entry,) = [
        e for e in read_entries(tmp_path / "audit", key=KEY) if e["action"] == "caller.erased"
    ]
    assert entry["data"]["decided_by"] == "dpo"
    memory.close()


async def test_erasing_lets_no_call_run_again_and_gives_no_calls_back(link):
    done = []
    call = aa.ToolCall(name="mail", arguments={"to": "ann-private"}, id="c1")

    async def make(call):
        executor = shop_on(link(), done, limits=aa.RunLimits(max_calls=2))
        return await executor.run_call(call, executor.context("r", user_id="ann"))

    await make(call)
    assert (await aa.erase_caller(shop_on(link(), done), "ann")).counts["effect"] == 1
    assert (await make(call)).status == "pending" and done == ["ann-private"]
    assert (
        await make(aa.ToolCall(name="look", arguments={"to": "x"}))
    ).error.kind == "run-limit-exceeded"


async def test_a_call_in_doubt_must_be_settled_first_and_an_erased_one_frees_its_place(shop):
    executor = aa.Executor(
        shop.registry, approval=aa.DeferredApproval(aa.MemoryApprovalStore(max_records=2))
    )

    async def park(user):
        call = aa.ToolCall(name="refund", arguments={"order": "A"})
        return (await executor.run_call(call, executor.context(user_id=user))).approval_id

    started, _ = await park("ann"), await park("ann")
    await executor.decide(started, True)
    await executor.approval.consume(started)
    with pytest.raises(ToolUsageError, match=started):
        await aa.erase_caller(executor, "ann")
    await executor.settle(started, value=None)
    assert (await aa.erase_caller(executor, "ann")).counts == {"approval": 2}
    assert await park("bob") and await park("bob")


async def test_a_namesake_under_a_principal_is_reported_and_left_alone():
    executor = shop_on(MemoryStateStore(), [])
    for tenant in ("north/a", "south"):
        ctx = executor.context(user_id="ann", principal=aa.Principal(tenant))
        await executor.run_call(aa.ToolCall(name="refund", arguments={"to": "x"}), ctx)
    found = await aa.erase_caller(executor, "ann")
    assert (
        found.counts == {} and "'north/a'" in found.not_reached[0] and len(found.not_reached) == 2
    )
    assert (await aa.erase_caller(executor, "ann", principal="north/a")).counts == {"approval": 1}
    assert [r.request.caller.principal_id for r in await executor.pending()] == ["south"]


async def test_a_redis_cache_gives_up_only_that_callers_entries(state_servers):
    cache = pytest.importorskip("agent_adapter.stores.redis").RedisCache(
        state_servers("redis"), prefix="[e]*"
    )
    executor = shop_on(MemoryStateStore(), done := [], cache=cache)
    for _ in range(2):
        for user in ("ann", "bob"):
            await executor.run("look", {"to": user}, executor.context(user_id=user, thread_id="t"))
        assert (await aa.erase_caller(executor, "ann")).counts == {"cache": 1}
    assert done == ["ann", "bob", "ann"]
    await cache.aclose()


async def test_what_the_first_release_stored_is_found_too(tmp_path):
    sample = Path(__file__).parent.parent / "packages/core/tests/approval/approvals_v1.sql"
    with closing(sqlite3.connect(tmp_path / "old.db")) as old:
        old.executescript(sample.read_text())
        ((owner,),) = old.execute(
            "SELECT DISTINCT owner FROM aa_approvals WHERE owner != '' LIMIT 1"
        )
    principal, _, user = owner.removeprefix("principal:").rpartition("user:")
    executor = aa.Executor(aa.Registry())
    held = await aa.export_caller(
        executor, user, principal=principal.rstrip("/"), stores=[tmp_path / "old.db"]
    )
    assert held.counts["approval"]


async def test_the_last_steps_of_a_run_under_way_are_exported_with_secrets_masked():
    executor = aa.Executor(state=(state := MemoryStateStore()))
    store, run = StateCheckpointStore(state), StoredRun(run_id="r", owner="user:ann", name="flow")
    await store.create(run.model_copy(update={"length": 1}), ["{}"])
    step = json.dumps({"note": "ann-private", "password": "hunter2"})
    await store.append(run.model_copy(update={"length": 2}), [step])
    held = json.dumps((await aa.export_caller(executor, "ann")).data)
    assert "ann-private" in held and "hunter2" not in held
