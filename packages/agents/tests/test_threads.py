import asyncio
import json
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

import agent_adapter as aa
from agent_adapter.agents import (
    Agent,
    Artifacts,
    Custom,
    MemoryThreadStore,
    Sequential,
    SQLAlchemyThreadStore,
    SQLiteThreadStore,
    Thread,
    ThreadConflict,
    ThreadStore,
)
from agent_adapter.errors import AdapterError, ConfigError
from agent_adapter.runtime import new_id
from agent_adapter.testing import Call, Hang, ScriptedModel


@pytest.fixture(params=["memory", "sqlite", "sqlalchemy", "postgres", "redis"])
async def store(request, tmp_path, state_servers):
    if request.param == "memory":
        yield MemoryThreadStore(max_snapshots=3)
    elif request.param == "sqlite":
        yield SQLiteThreadStore(tmp_path / "t.db", max_snapshots=3)
    elif request.param == "redis":
        store = ThreadStore(state_servers("redis"), max_snapshots=3)
        yield store
        await store.state.aclose()
    else:
        pytest.importorskip("agent_adapter.stores.sqlalchemy")
        url = f"sqlite+aiosqlite:///{tmp_path}/t.db"
        url = state_servers("postgres") if request.param == "postgres" else url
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
    agent = Agent("a", model=ScriptedModel(["hello", slow]))
    await agent.run("hi", executor=shop.executor, thread_id="t")
    first = asyncio.create_task(agent.run("x", executor=shop.executor, thread_id="t"))
    await asyncio.to_thread(slow.reached.wait)
    await agent.threads.delete("t")
    slow.release()
    with pytest.raises(ThreadConflict) as raised:
        await first
    assert raised.value.result.output == "slow answer"


async def test_a_thread_is_json_from_which_another_agent_goes_on():
    first = await Agent("a", model=ScriptedModel(["hello"])).run("hi", state={"n": 1})
    thread = Thread.model_validate_json(first.thread.model_dump_json())
    result = await Agent("b", model=ScriptedModel(["bye"])).run("bye", thread=thread)
    assert (len(result.messages), result.state) == (4, {"n": 1})


@pytest.fixture
def first_release(tmp_path):
    """A file that the first release wrote: two waiting threads, their requests and an artifact."""
    with closing(sqlite3.connect(path := tmp_path / "t.db")) as db:
        db.executescript(Path(__file__).with_name("threads_v1.sql").read_text())
    return path


@pytest.mark.parametrize("kind", ["default", "sqlite", "sqlalchemy"])
async def test_threads_of_format_1_open_and_go_on(shop, first_release, kind):
    options = {"threads": SQLiteThreadStore(first_release)} if kind == "sqlite" else {}
    if kind == "sqlalchemy":
        options = {"threads": SQLAlchemyThreadStore(f"sqlite+aiosqlite:///{first_release}")}
    model = ScriptedModel(lambda request: request.messages[-1].content)
    agent = Agent("a", model=model, tools=["refund", "note"], **options)
    where = {"executor": aa.Executor(shop.executor.registry, state=first_release), "user_id": "ann"}
    result = await agent.resume(True, thread_id="t", **where)
    assert (result.output, result.state) == ("refunded 5", {"plan": "gold"})
    assert result.thread.untrusted == ("fetch",) and model.requests[0].messages[0].content == "hi"
    history = await agent.threads.history("t", owner="user:ann")
    assert [len(thread.messages) for thread in history] == [2, 6, 6, 10]
    assert [(await result.artifacts.load("a.txt", n)).data for n in (1, None)] == [b"one", b"two"]
    flow = Sequential("s", [agent], **options)
    assert (await flow.resume(True, thread_id="flow", **where)).output == "refunded 6"
    assert shop.ran == [("refund", 5), ("refund", 6)]
    if kind == "sqlalchemy":
        await agent.threads.aclose()


async def test_a_newer_or_damaged_thread_is_refused_and_not_taken_for_new(first_release):
    bodies = {"new": json.dumps({"format": 2}), "torn": '{"format": 1, "id'}
    with closing(sqlite3.connect(first_release)) as db, db:
        db.executemany("INSERT INTO aa_threads VALUES ('', ?, '', 1, ?)", bodies.items())
    agent = Custom("a", print, threads=SQLiteThreadStore(first_release))
    for name, fault in [("new", "format 2"), ("torn", "damaged")]:
        with pytest.raises(AdapterError, match=fault):
            await agent.run("x", thread_id=name)
        assert await agent.threads.delete(name)


async def test_a_host_can_rewrite_a_thread_and_the_old_text_goes_with_its_snapshots(link):
    store = ThreadStore(state := link(), max_snapshots=2)
    thread = Thread(id="t")
    for text in ("secret", "kept", "kept"):
        said = (aa.Message(role="user", content=text),)
        thread = await store.save(thread.model_copy(update={"messages": said}))
        if thread.version == 2:
            assert [t.messages[0].content for t in await store.history("t")] == ["secret", "kept"]
    assert "secret" not in repr(await state.find("thread-part"))
    await store.delete("t")
    assert not [k for k in ("thread", "thread-part", "thread-snapshot") if (await state.find(k))[0]]


async def test_a_turn_moves_as_much_data_on_a_thread_ten_times_as_long(shop, link):
    def step(request):
        return "ok" if request.messages[-1].role == "tool" else Call("note", {"text": "x"})

    agent, state, moved = Agent("a", model=ScriptedModel(step), tools=["note"]), link(), []
    for _ in range(30):
        state.moved = 0
        threads = ThreadStore(state, max_snapshots=2)
        executor = aa.Executor(shop.executor.registry)
        await replace(agent, threads=threads).run("hi", executor=executor, thread_id="t")
        moved.append(state.moved)
    assert moved[-1] < 1.1 * moved[2]


async def test_a_full_memory_store_keeps_waiting_turns_and_untrusted_marks(shop):
    steps = [Call("refund", {"amount": 1}), Call("fetch"), "read", "1", "2", "refunded"]
    model = ScriptedModel([*steps, Call("note", {"text": "x"})])
    tools, threads = ["refund", "fetch", "note"], MemoryThreadStore(max_threads=1)
    agent = Agent("a", model=model, tools=tools, threads=threads)
    for name in ("waits", "read", "one", "two"):
        await agent.run("x", executor=shop.executor, thread_id=name)
    assert await threads.ids() == ["two", "waits"]
    assert (
        await agent.resume(True, executor=shop.executor, thread_id="waits")
    ).output == "refunded"
    (request,) = (await agent.run("x", executor=shop.executor, thread_id="read")).pending
    assert "'fetch'" in request.hint


async def test_the_memory_store_is_bounded_and_ids_are_checked():
    store = MemoryThreadStore(max_threads=2)
    for name in "abc":
        await store.save(Thread(id=name))
    assert await store.ids() == ["b", "c"]
    for bad in ("a\0", "x" * 257, 7):
        with pytest.raises(ConfigError, match="thread_id"):
            await Custom("a", print).run("x", thread_id=bad)
