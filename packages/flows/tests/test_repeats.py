"""The ways in which a node comes to run again, and what it must not do then."""

import asyncio
import threading
from typing import Annotated

import pytest
from pydantic import BaseModel, ConfigDict, SecretStr, computed_field

import agent_adapter as aa
from agent_adapter.errors import ConfigError, FlowError, RecoveryNeedsDecision
from agent_adapter.exec import Backoff
from agent_adapter.exec.checkpoints import MemoryCheckpointStore
from agent_adapter.flow import Call, Map, Merge, Route, SubFlow, Worker, portable_state
from agent_adapter.runtime import new_id
from agent_adapter.testing import Call as Asks
from agent_adapter.testing import ScriptedModel

REFUND = {"order": "A"}


class Key(BaseModel):
    value: SecretStr


class State(BaseModel):
    model_config = ConfigDict(extra="allow")
    items: list = [REFUND]
    total: Annotated[int, Merge.sum] = 500
    ranks: dict[str, int] = {"a": 1, "b": 2}
    keys: Annotated[list[Key], Merge.union] = []


def single(action, name="one", **options):
    return aa.Flow(name, state=State).node("n", action, **options).end("n")


@pytest.fixture(params=["durable", "in memory"])
def runner(request, shop):
    port = aa.DeferredApproval(aa.MemoryApprovalStore())
    executor = aa.Executor(shop.registry, approval=port, backoff=Backoff(base_s=0))
    store = MemoryCheckpointStore() if request.param == "durable" else None
    return aa.FlowRunner(executor, checkpoints=store, checkpoint_key=b"0123456789abcdef")


durable = pytest.mark.parametrize("runner", ["durable"], indirect=True)


async def approved(runner, flow, decision=True, state=None):
    paused = await runner.run(flow, state)
    assert paused.status == "paused"
    return await runner.resume(flow, paused.checkpoint, decision)


async def test_a_sync_node_that_timed_out_can_make_no_more_calls(shop, runner):
    attempts, release, ended = [], threading.Event(), threading.Event()

    def slow(state, ctx):
        attempts.append(is_first := not attempts)
        if is_first:
            release.wait(60)
        runner.executor.run_call_sync(aa.ToolCall(name="mail", arguments={"to": "x"}), ctx)
        if is_first:
            ended.set()

    assert (await runner.run(single(slow, timeout=0.3, retries=9))).status == "done"
    release.set()
    await asyncio.to_thread(ended.wait, 60)
    assert shop.done == [("mail", "x")]


@pytest.mark.parametrize("inner", ["flow", "loop"])
async def test_what_parks_inside_a_nodes_code_pauses_the_flow_and_is_not_repeated(
    inner, shop, runner
):
    child = aa.Flow("child", state=State).node("a", Call("mail", {"to": "x"}))
    child.node("b", Call("refund", REFUND)).edge("a", "b").end("b")
    turns = [Asks("mail", {"to": "x"}), Asks("refund", REFUND), "Done."]
    model = ScriptedModel(lambda request: turns[len(request.messages) // 2])

    async def node(state):
        if inner == "flow":
            await runner.run(child)
        else:
            ask = [aa.Message(role="user", content="Go")]
            await aa.run_tool_loop(model, shop.registry, ask, executor=runner.executor)

    assert (await approved(runner, single(node))).status == "done"
    assert shop.done == [("mail", "x"), ("refund", "A", 10)]


async def test_a_node_whose_arguments_drift_is_refused_and_does_not_act_again(shop, runner):
    async def node(state):
        await runner.executor.run("mail", {"to": new_id()})
        await runner.executor.run("refund", REFUND)

    with pytest.raises(FlowError, match="arguments differ"):
        await approved(runner, single(node))
    assert len(shop.done) == 1


@durable
@pytest.mark.parametrize("calls_again", [True, False])
async def test_a_call_cut_short_is_in_doubt_whatever_its_node_does_next_time(
    calls_again, shop, runner
):
    began = asyncio.Event()

    @shop.registry.tool
    async def wire(reference: str) -> None:
        """Wire money."""
        shop.done.append(reference)
        began.set()
        await asyncio.Event().wait()

    async def node(state):
        if calls_again or not began.is_set():
            await runner.executor.run("wire", {"reference": new_id()})

    crashing = asyncio.create_task(runner.run(single(node), {}, aa.ToolContext("r")))
    await began.wait()
    crashing.cancel()
    await asyncio.wait([crashing])
    with pytest.raises(RecoveryNeedsDecision):
        await runner.recover(single(node), "r")
    assert ((await runner.status(single(node), "r")).status, len(shop.done)) == ("in_doubt", 1)


@durable
async def test_an_outage_of_the_approval_store_is_neither_skipped_nor_final(shop, runner):
    async def down(approval_id):
        raise OSError

    flow, store = (
        single(Map("items", tool="refund", on_error="skip")),
        runner.executor.approval.store,
    )
    store.consume = down
    with pytest.raises(FlowError, match="approval store failed"):
        await approved(runner, flow)
    del store.consume
    assert [result.status for result in await runner.recover_all(flow)] == ["done"]
    assert len(shop.done) == 1


async def test_an_edit_inside_a_sub_flow_is_checked_and_reaches_the_outer_state(runner):
    inner = single(lambda state: {"total": 1}, "inner", pause=lambda state: {"total": state.total})
    flow = single(SubFlow(inner))
    checkpoint = (await runner.run(flow)).checkpoint
    with pytest.raises(FlowError, match="total"):
        await runner.resume(
            flow, checkpoint, aa.Decision(approved=True, edited_args={"total": "x"})
        )
    done = await runner.resume(
        flow, checkpoint, aa.Decision(approved=True, edited_args={"total": 5})
    )
    assert done.state.total == 6


async def test_a_sub_flows_retry_reaches_its_failed_call(shop, runner):
    outcomes = [0, 1]
    shop.registry.wrap(lambda: 1 / outcomes.pop(0), name="flaky", description="Fail once.")
    flow = single(SubFlow(single(Call("flaky"), "inner")), retries=1)
    assert (await runner.run(flow)).status == "done"


async def test_state_is_the_same_after_a_pause(runner):
    async def item(order):
        if order == REFUND:
            await runner.executor.run("refund", order)
        return Key(value="k")

    flow = aa.Flow("f", state=State).node("sort", lambda state: {"ranks": {"b": 2, "a": 1}})
    flow.node("each", Map("items", fn=item, into="keys")).edge("sort", "each").end("each")
    state = (await approved(runner, flow, state={"items": [0, REFUND], "other": 1})).state
    assert (list(state.ranks), state.keys, state.other) == (["b", "a"], [Key(value="k")], 1)


async def test_leaving_an_inner_loop_does_not_count_as_looping(runner):
    flow = (
        aa.Flow("f", state=State)
        .node("write", lambda s: {"total": 1})
        .node("review", lambda s: None)
    )
    again = Route(lambda s: "write" if s.total < 502 else "review", ["write", "review"])
    flow.route("write", again, max_loops=1).route("review", Route(lambda s: [], ["write"]))
    assert (await runner.run(flow.end("review"))).visits == {"write": 2, "review": 1}


async def test_a_denied_run_leaves_no_request_open(runner):
    flow = single(Map("items", tool="refund"))
    assert (await approved(runner, flow, False, {"items": [REFUND] * 2})).status == "denied"
    assert await runner.executor.pending() == []


@durable
async def test_a_slow_run_does_not_hold_a_workers_other_runs_up(runner):
    began, finished = asyncio.Event(), asyncio.Event()

    async def node(state):
        if state.total:
            began.set()
            await asyncio.Event().wait()
        finished.set()

    flow = single(node, pause=True)
    working = asyncio.create_task(Worker(runner, [flow]).run_forever(interval_s=0.001))
    for total, event in ((1, began), (0, finished)):
        await runner.executor.decide(
            (await runner.run(flow, {"total": total})).pending.approval_id, True
        )
        await event.wait()
    assert not working.done()
    working.cancel()
    await asyncio.wait([working])


def test_an_engines_first_state_has_its_own_fields_and_no_secret():
    class Priced(BaseModel):
        net: int

        @computed_field
        def gross(self) -> int:
            return 2 * self.net

    assert portable_state(Priced(net=1)) == {"net": 1}
    with pytest.raises(ConfigError, match="secrets"):
        portable_state({"key": Key(value="k")})
