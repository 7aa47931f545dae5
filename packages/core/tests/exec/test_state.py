"""What a run's state does across workers, denials, evictions and outages."""

import asyncio
import time

import pytest

import agent_adapter as aa
from agent_adapter.errors import (
    ConfigError,
    RunLimitExceeded,
    StateForgotten,
    StoreUnavailable,
    ToolError,
)
from agent_adapter.state import Key, MemoryStateStore, Put
from agent_adapter.testing import Call, ScriptedModel

ASK = [aa.Message(role="user", content="Help")]


class Watched(MemoryStateStore):
    def __init__(self, **options):
        super().__init__(**options)
        self.log, self.is_down = [], False

    async def get(self, keys):
        if keys[0].kind != "pause":  # that is read once a second, and not for each call
            self._note("get")
        return await super().get(keys)

    async def commit(self, writes):
        self._note("commit")
        return await super().commit(writes)

    def _note(self, operation):
        if self.is_down:
            raise OSError("redis://:hunter2@host")
        self.log.append(operation)


@pytest.fixture
def store():
    return Watched()


@pytest.fixture
def tools(shop, store):
    def tool(name, **options):
        async def act(item: str = "") -> str:
            shop.done.append(name)
            store.log.append("function")
            return f"{name} {len(shop.done)}"

        shop.registry.wrap(act, name=name, description=name, **options)

    tool("pay", effects="write")
    tool("charge", effects="write", confirm=True)
    tool("coupon", once_per_run=True)
    tool("read", effects="read", tags=["untrusted"])
    tool("look", effects="read")
    return shop.registry


def call(name, id="", **arguments):
    return aa.ToolCall(name=name, arguments=arguments, id=id)


def run(id="r"):
    return aa.ToolContext(id, user_id="ann")


async def test_a_path_alone_sets_up_approvals_and_run_state(tools, tmp_path):
    first, second = (aa.Executor(tools, state=tmp_path / "state.db") for _ in range(2))
    await first.run("read", ctx=run())
    parked = await second.run_call(call("pay"), run())
    assert "untrusted" in (await first.pending())[0].request.hint
    assert (await first.resume(parked.approval_id, True)).ok


@pytest.mark.parametrize("state", [3, MemoryStateStore, aa.MemoryApprovalStore()])
def test_state_of_the_wrong_type_is_named(state):
    with pytest.raises(ConfigError, match="state must be a file's path"):
        aa.Executor(state=state)


async def test_a_call_that_no_rule_counts_makes_no_commit(tools, store):
    executor = aa.Executor(tools, state=store)
    await executor.run("look")
    assert store.log == ["function"]
    await executor.run_call(call("look", "c1"), run())
    assert "commit" not in store.log


async def test_a_counted_call_is_one_commit_and_no_read(tools, store):
    executor = aa.Executor(tools, state=store, limits=aa.RunLimits(max_calls=5))
    for _ in range(3):
        await executor.run("look", ctx=run())
    assert store.log == ["commit", "function"] * 3


async def test_one_commit_uses_a_decision_counts_the_call_and_takes_a_hooks_hold(tools, store):
    def marking(name):
        async def change(is_retry):
            return [Put(Key("hold", name), None)], None

        return change

    class Holding(aa.Hook):
        async def before_tool(self, inv):
            inv.commit_with_start(inv.ctx.store, marking("start"))
            inv.commit_with_outcome(inv.ctx.store, lambda result: marking(result.status))

    options = {"hooks": [Holding()], "limits": aa.RunLimits(max_calls=5)}
    executor = aa.Executor(tools, state=store, approval=aa.AutoApprove(), **options)
    assert (await executor.run_call(call("charge", "c1"), run())).ok
    assert [step for step in store.log if step != "get"] == ["commit", "function", "commit"]
    assert [record.key.id for record in (await store.find("hold")).records] == ["ok", "start"]


async def test_a_denial_gives_no_calls_back_on_another_worker(tools, store, shop):
    first, second = (aa.Executor(tools, state=store, limits=aa.RunLimits(3)) for _ in range(2))
    await first.run("coupon", ctx=run())
    await first.resume((await first.run_call(call("charge"), run())).approval_id, False)
    results = [await second.run_call(call(name), run()) for name in ("coupon", "look", "look")]
    assert [result.ok for result in results] == [False, True, False]


@pytest.mark.parametrize("is_shared", [False, True])
async def test_a_run_that_others_crowd_out_keeps_its_marks_and_single_uses(tools, store, is_shared):
    executor = aa.Executor(tools, state=store if is_shared else None, max_tracked_runs=1)
    for name in ("read", "coupon"):
        await executor.run(name, ctx=run())
    for other in "abc":
        await executor.run("look", ctx=run(other))
    assert not (await executor.run_call(call("pay"), run())).ok
    with pytest.raises(RunLimitExceeded):
        await executor.run("coupon", ctx=run())


async def test_a_full_memory_store_refuses_the_runs_that_it_has_dropped(tools):
    executor = aa.Executor(tools, state=MemoryStateStore(max_records=2), max_tracked_runs=1)
    for id in "rabc":
        await executor.run("read", ctx=run(id))
    with pytest.raises(StateForgotten, match="state="):
        await executor.run("pay", ctx=run())


async def test_a_minted_runs_state_expires_and_the_run_ends_with_it(tools, monkeypatch):
    store = MemoryStateStore(clock=lambda: time.time())
    executor = aa.Executor(tools, state=store, limits=aa.RunLimits(1))
    minted = executor.context().run_id
    for id in (minted, "named"):
        await executor.run("look", ctx=run(id))
    later = time.time() + 92 * 86400
    monkeypatch.setattr(time, "time", lambda: later)
    assert len((await store.find("run")).records) == 1
    restarted = aa.Executor(tools, state=store, limits=aa.RunLimits(1))
    for id, error in ((minted, StateForgotten), ("named", RunLimitExceeded)):
        with pytest.raises(error):
            await restarted.run("look", ctx=run(id))


async def test_a_write_that_comes_back_gets_its_outcome_on_any_worker(tools, store, shop):
    results = [
        await aa.Executor(tools, state=store).run_call(call("pay", "c"), run()) for _ in "ab"
    ]
    assert [(r.value, r.replayed) for r in results] == [("pay 1", False), ("pay 1", True)]
    other = await aa.Executor(tools, state=store).run_call(call("pay", "c"), aa.ToolContext("r"))
    assert other.value == "pay 2"


async def test_a_write_whose_outcome_has_expired_is_asked_about(tools, shop):
    now = [time.time()]
    executor = aa.Executor(tools, state=MemoryStateStore(clock=lambda: now[0]))
    await executor.run_call(call("pay", "c"), run())
    now[0] += 8 * 86400
    assert (await executor.run_call(call("pay", "c"), run())).status == "pending"
    assert "may have had its effect" in (await executor.pending())[0].request.hint
    assert shop.done == ["pay"]


async def test_a_write_that_was_cut_short_is_in_doubt_until_it_is_settled(shop):
    began = asyncio.Event()

    @shop.registry.tool(effects="write")
    async def ship() -> str:
        """Hang the first time."""
        if not began.is_set():
            began.set()
            await asyncio.Event().wait()
        return "shipped"

    executor = aa.Executor(shop.registry)
    task = asyncio.create_task(executor.run_call(call("ship", "c"), run()))
    await began.wait()
    task.cancel()
    await asyncio.wait([task])
    assert (
        await executor.run_call(call("ship", "c"), run())
    ).error.kind == "recovery-needs-decision"
    (record,) = await executor.in_doubt()
    await executor.settle(record.approval_id, rerun=True)
    assert (await executor.run_call(call("ship", "c"), run())).value == "shipped"


async def test_a_write_that_says_it_had_no_effect_can_be_made_again(shop):
    class Busy(ToolError):
        retryable = True

    answers = ["sent", Busy("try later")]

    @shop.registry.tool(effects="write")
    async def send() -> str:
        """Send."""
        if isinstance(answer := answers.pop(), Exception):
            raise answer
        return answer

    executor = aa.Executor(shop.registry)
    assert [(await executor.run_call(call("send", "c"), run())).ok for _ in "ab"] == [False, True]


@pytest.mark.parametrize("name", ["pay", "charge"])
async def test_conversations_of_one_run_that_reuse_an_id_stay_apart(tools, store, name):
    told = []
    for _ in range(2):
        executor = aa.Executor(tools, state=store, approval=aa.AutoApprove())
        model = ScriptedModel([Call(name, {}, id="call_0"), "Done."])
        result = await aa.run_tool_loop(model, tools, ASK, executor=executor, ctx=run())
        told.append(result.tool_results[0].value)
    assert told == [f"{name} 1", f"{name} 2"]


async def test_an_outage_ends_a_loop_with_its_history_and_denies_nothing(tools, store, shop):
    executor, model = aa.Executor(tools, state=store), ScriptedModel([Call("charge", {}), "Paid."])
    parked = await aa.run_tool_loop(model, tools, ASK, executor=executor)
    await executor.decide(parked.pending[0].approval_id, True)
    options, store.is_down = {"executor": executor, "run_id": parked.run_id}, True
    with pytest.raises(StoreUnavailable) as outage:
        await aa.run_tool_loop(model, tools, parked.messages, **options)
    assert outage.value.retryable
    assert "hunter2" not in str(outage.value)
    store.is_down = False
    done = await aa.run_tool_loop(model, tools, outage.value.history, **options)
    assert (done.final.text, shop.done) == ("Paid.", ["charge"])


async def test_an_outage_is_our_own_error_for_reviewers_too(tools, store):
    executor = aa.Executor(tools, state=store)
    id, store.is_down = (await executor.run_call(call("charge"))).approval_id, True
    for attempt in (executor.decide(id, True), executor.resume(id, True), executor.withdraw(id)):
        with pytest.raises(StoreUnavailable):
            await attempt


async def test_a_host_kept_checkpoint_is_resumed_once_by_all_workers(tools, store, shop):
    from pydantic import BaseModel

    from agent_adapter.errors import CheckpointConflict

    class State(BaseModel):
        pass

    flow = aa.Flow("f", state=State).node("a", lambda state: None).node("b", lambda state: None)
    flow = flow.edge("a", "b").end("b")
    first, second = (aa.FlowRunner(aa.Executor(tools, state=store)) for _ in range(2))
    checkpoint = (await first.advance(flow, {})).checkpoint
    await first.advance(flow, checkpoint)
    assert len((await store.find("used-checkpoint")).records) == 1
    with pytest.raises(CheckpointConflict):
        await second.advance(flow, checkpoint)


async def test_a_key_makes_loops_durable_in_the_executors_state(tools, store, shop):
    from agent_adapter.exec import recover_tool_loop

    kept = {"executor": aa.Executor(tools, state=store), "checkpoint_key": b"k" * 16}
    parked = await aa.run_tool_loop(ScriptedModel([Call("charge", {})]), tools, ASK, **kept)
    await kept["executor"].decide(parked.pending[0].approval_id, True)
    done = await recover_tool_loop(ScriptedModel(["Paid."]), tools, parked.run_id, **kept)
    assert (done.final.text, shop.done) == ("Paid.", ["charge"])


async def test_a_loop_with_a_checkpoint_key_and_no_store_does_not_start():
    model = aa.CallableModel(lambda request: pytest.fail("a crash would lose this run"))
    asked = [aa.Message(role="user", content="Ship it.")]
    with pytest.raises(ConfigError, match="give the executor state="):
        await aa.run_tool_loop(
            model, aa.Registry(), asked, executor=aa.Executor(), checkpoint_key=b"k" * 16
        )
