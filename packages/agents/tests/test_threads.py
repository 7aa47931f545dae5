import asyncio
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import agent_adapter as aa
from agent_adapter.agents import (
    Agent,
    Artifacts,
    Custom,
    MemoryThreadStore,
    SQLAlchemyThreadStore,
    SQLiteThreadStore,
    Thread,
    ThreadConflict,
)
from agent_adapter.errors import AdapterError, ConfigError
from agent_adapter.runtime import new_id
from agent_adapter.testing import Call, Hang, ScriptedModel
from agent_adapter.testing.services import postgres_server


@pytest.fixture(scope="module")
def postgres():
    with postgres_server() as server:
        yield "postgresql+asyncpg://" + server.url.partition("://")[2]


@pytest.fixture(params=["memory", "sqlite", "sqlalchemy", "postgres"])
async def store(request, tmp_path):
    if request.param == "memory":
        yield MemoryThreadStore(max_snapshots=3)
    elif request.param == "sqlite":
        yield SQLiteThreadStore(tmp_path / "t.db", max_snapshots=3)
    else:
        pytest.importorskip("agent_adapter.stores.sqlalchemy")
        url = f"sqlite+aiosqlite:///{tmp_path}/t.db"
        url = request.getfixturevalue("postgres") if request.param == "postgres" else url
        store = SQLAlchemyThreadStore(url, max_snapshots=3)
        yield store
        await store.aclose()


async def test_a_thread_keeps_its_last_snapshots_for_its_owner_alone(store):
    agent = Agent("a", model=ScriptedModel(lambda request: "ok\0"), threads=store)
    ctx = aa.ToolContext(principal=aa.Principal(new_id()), user_id="ann")
    for turn in range(5):
        await agent.run("hi", thread_id="t", ctx=ctx, state={"turn": turn})
    history = await store.history("t", owner=ctx.owner)
    seen = [(thread.version, len(thread.messages), thread.state["turn"]) for thread in history]
    assert seen == [(3, 6, 2), (4, 8, 3), (5, 10, 4)] and await store.ids(owner=ctx.owner) == ["t"]
    assert await store.load("t", owner="user:ann") is None
    with pytest.raises(ThreadConflict):
        await store.save(history[0])
    assert not await store.delete("t") and await store.delete("t", owner=ctx.owner)
    with pytest.raises(ThreadConflict):
        await store.save(history[-1])


async def test_writers_at_once_lose_no_turn(store):
    everyone, user = asyncio.Barrier(6), new_id()

    async def answer(text, ctx):
        ctx.state[text] = True
        await everyone.wait()
        return text

    agent = Custom("a", answer, threads=store)
    await asyncio.gather(*(agent.run(text, thread_id="t", user_id=user) for text in "abcdef"))
    thread = await store.load("t", owner=f"user:{user}")
    assert sorted(m.content for m in thread.messages) == sorted("abcdef" * 2)
    assert sorted(thread.state) == list("abcdef")


async def test_artifacts_have_versions_and_go_with_their_thread(store):
    files = Artifacts(store, "t", owner=(owner := new_id()))
    saves = (files.save(aa.Image(b"\xff", "image/png", "a.png")) for _ in range(4))
    assert sorted(await asyncio.gather(*saves)) == [1, 2, 3, 4]
    assert (await files.load("a.png", 2)).data == b"\xff" and await files.names() == ["a.png"]
    assert [await files.load("a.png", version) for version in (1, 5)] == [None, None]
    assert not await Artifacts(store, "t").names() and not await store.ids(owner=owner)
    await store.delete("t", owner=owner)
    assert await files.load("a.png") is None


async def test_a_turn_that_cannot_be_stored_is_in_the_error(shop):
    slow = Hang("slow answer")
    agent = Agent("a", model=ScriptedModel([slow, Call("refund", {"amount": 1})]), tools=["refund"])
    first = asyncio.create_task(agent.run("x", executor=shop.executor, thread_id="t"))
    await asyncio.to_thread(slow.reached.wait)
    await agent.run("y", executor=shop.executor, thread_id="t")
    slow.release()
    with pytest.raises(ThreadConflict) as raised:
        await first
    assert raised.value.result.output == "slow answer"


async def test_a_thread_is_json_from_which_another_agent_goes_on():
    first = await Agent("a", model=ScriptedModel(["hello"])).run("hi", state={"n": 1})
    thread = Thread.model_validate_json(first.thread.model_dump_json())
    result = await Agent("b", model=ScriptedModel(["bye"])).run("bye", thread=thread)
    assert (len(result.messages), result.state) == (4, {"n": 1})


async def test_format_1_is_read_and_a_newer_or_damaged_one_is_refused(shop, tmp_path):
    store = SQLiteThreadStore(path := tmp_path / "t.db")
    body = Path(__file__).with_name("thread_v1.json").read_text()
    bodies = {"t": body, "new": json.dumps({"format": 2}), "torn": body[:50]}
    with closing(sqlite3.connect(path)) as db, db:
        db.executemany("INSERT INTO aa_threads VALUES ('user:ann', ?, '', 1, ?)", bodies.items())
    agent = Agent("a", model=ScriptedModel(["done"]), tools=["note"], threads=store)
    where = {"executor": shop.executor, "user_id": "ann"}
    assert "'fetch'" in (await agent.resume(thread_id="t", **where)).pending[0].hint
    assert len((await agent.resume(True, thread_id="t", **where)).messages) == 6
    for name, fault in [("new", "format 2"), ("torn", "damaged")]:
        with pytest.raises(AdapterError, match=fault):
            await agent.run("x", thread_id=name, **where)


async def test_the_memory_store_is_bounded_and_ids_are_checked():
    store = MemoryThreadStore(max_threads=2)
    for name in "abc":
        await store.save(Thread(id=name))
    assert await store.ids() == ["b", "c"]
    for bad in ("a\0", "x" * 257, 7):
        with pytest.raises(ConfigError, match="thread_id"):
            await Custom("a", print).run("x", thread_id=bad)
