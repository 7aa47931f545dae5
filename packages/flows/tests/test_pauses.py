from datetime import date
from pathlib import Path
from typing import Annotated

import pytest
from pydantic import BaseModel, SecretStr

import agent_adapter as aa
from agent_adapter.errors import (
    CheckpointConflict,
    CheckpointStoreCorrupt,
    FlowError,
    ToolArgsInvalid,
)
from agent_adapter.flow import Call, Join, Map, Merge, SubFlow, node_model
from agent_adapter.runtime import new_id
from agent_adapter.testing import ScriptedModel

KEY = b"0123456789abcdef"


class Line(BaseModel):
    day: date = date(2026, 1, 2)
    pin: SecretStr = SecretStr("1234")


class State(BaseModel):
    amount: int = 10
    orders: list[str] = ["A", "B"]
    line: Line = Line()
    paid: Annotated[list, Merge.append] = []


def reviewed():
    pay = Call("refund", lambda state: {"order": "A", "amount": state.amount}, into="paid")
    flow = aa.Flow("pay", state=State).node(
        "check", lambda s: None, pause=lambda s: {"amount": s.amount}
    )
    return flow.node("pay", pay).edge("check", "pay").end("pay")


def gate_only():
    return (
        aa.Flow("gate", state=State)
        .node("n", lambda s: {"paid": [s.amount]}, pause=lambda s: {"amount": s.amount})
        .end("n")
    )


@pytest.fixture
def runner(shop, approvals):
    """Make a runner that shares nothing with the others but the approval store."""
    port = aa.DeferredApproval(approvals)
    return lambda **more: aa.FlowRunner(
        aa.Executor(shop.registry), approval=port, checkpoint_key=KEY, **more
    )


async def test_with_no_port_a_pause_waits_for_the_host_and_resumes_once(shop):
    runner = aa.FlowRunner(aa.Executor(shop.registry))
    paused = await runner.run(gate_only())
    assert (paused.status, paused.pending.kind, paused.pending.arguments) == (
        "paused",
        "node",
        {"amount": 10},
    )
    assert (await runner.resume(gate_only(), paused.checkpoint)).status == "paused"
    for bad in ({"amount": "many"}, {"nope": 1}):
        with pytest.raises(FlowError):
            await runner.resume(
                gate_only(), paused.checkpoint, aa.Decision(approved=True, edited_args=bad)
            )
    done = await runner.resume(
        gate_only(), paused.checkpoint, aa.Decision(approved=True, edited_args={"amount": 3})
    )
    assert (done.status, done.state.amount, done.state.paid) == ("done", 3, [3])
    with pytest.raises(CheckpointConflict, match="already resumed"):
        await runner.resume(gate_only(), paused.checkpoint, True)


async def test_approving_a_node_approves_no_gated_call(shop):
    runner = aa.FlowRunner(aa.Executor(shop.registry))
    result = await runner.resume(reviewed(), (await runner.run(reviewed())).checkpoint, True)
    assert (result.status, result.denied_at, shop.done) == ("denied", "pay", [])


async def test_a_port_that_answers_at_once_needs_no_pause(shop):
    executor = aa.Executor(shop.registry, approval=aa.AutoDeny())
    assert (await aa.FlowRunner(executor).run(reviewed())).denied_at == "check"
    assert (
        await aa.FlowRunner(executor, approval=aa.AutoApprove()).run(reviewed())
    ).status == "done"


async def test_a_checkpoint_travels_as_signed_json_with_its_caller_and_types(
    shop, runner, approvals
):
    result = await runner().run(reviewed(), {"line": {"pin": "9"}}, aa.ToolContext(user_id="u1"))
    for kind in ("node", "tool"):
        assert (result.pending.kind, result.pending.caller.user_id) == (kind, "u1")
        text = runner().dump_checkpoint(reviewed(), result.checkpoint)
        result = await runner().resume(reviewed(), runner().load_checkpoint(reviewed(), text), True)
    assert (result.state.line, shop.done) == (Line(pin="9"), [("refund", "A", 10)])
    assert await approvals.in_doubt() == []
    for spoilt in (text[:-20], text.replace("u1", "u2"), "[]"):
        with pytest.raises(CheckpointStoreCorrupt):
            runner().load_checkpoint(reviewed(), spoilt)


async def test_a_bad_edit_of_a_call_leaves_the_run_resumable(shop, runner):
    flow = aa.Flow("f", state=State).node("n", Call("refund", {"order": "A"})).end("n")
    paused = await runner().run(flow)
    with pytest.raises(ToolArgsInvalid):
        await runner().resume(flow, paused.checkpoint, aa.Decision(approved=True, edited_args={}))
    assert (await runner().resume(flow, paused.checkpoint, False)).denied_at == "n"


async def test_a_resume_repeats_no_sibling_item_or_inner_node(shop, runner):
    ran = []
    refunds = Map(
        "orders", tool="refund", args_fn=lambda o: {"order": f"{o}{new_id()}"}, into="paid"
    )
    inner = (
        aa.Flow("inner", state=State)
        .node("note", lambda s: ran.append("inner"))
        .node("pay", refunds)
    )
    inner.edge("note", "pay").end("pay")
    flow = aa.Flow("f", state=State).node("top", lambda s: None).node("sub", SubFlow(inner))
    flow.node("mail", Call("mail", {"to": "x"})).node("fn", lambda s: ran.append("sibling"))
    flow.node("join", Join(["sub", "mail", "fn"])).edge("top", "sub").edge("top", "mail").edge(
        "top", "fn"
    ).end("join")
    paused = await runner().run(flow)
    first, second = paused.checkpoint.waiting
    still = await runner().resume(flow, paused.checkpoint, True, approval_id=second.approval_id)
    assert (still.status, still.checkpoint.waiting) == ("paused", (first,))
    done = await runner().resume(flow, still.checkpoint, True)
    assert (done.state.paid, sorted(ran)) == ([{"refunded": 10}] * 2, ["inner", "sibling"])
    assert [effect[1][0] for effect in shop.done] == ["x", "B", "A"]


async def test_a_node_that_parks_gets_the_same_reply_and_repeats_no_earlier_call(shop, runner):
    executor = aa.Executor(shop.registry)

    async def decide(state, ctx):
        request = aa.LLMRequest(messages=(aa.Message(role="user", content="How much?"),))
        amount = (await node_model(ctx).generate(request)).text
        await executor.run("mail", {"to": amount})
        return {"paid": [await executor.run("refund", {"order": "A", "amount": amount})]}

    flow, model = aa.Flow("f", state=State).node("n", decide).end("n"), ScriptedModel(["7"])
    paused = await runner(model=model).run(flow)
    assert (await runner(model=model).resume(flow, paused.checkpoint, True)).status == "done"
    assert shop.done == [("mail", "7"), ("refund", "A", 7)]


async def test_a_state_that_cannot_be_stored_says_so_or_is_encoded(shop, runner):
    class Loose(BaseModel):
        where: object = Path("a")

    flow = aa.Flow("f", state=Loose).node("n", lambda s: None, pause=True).end("n")
    checkpoint = (await runner().run(flow)).checkpoint
    with pytest.raises(FlowError, match=r"\['where'\].*seal_encoder"):
        runner().dump_checkpoint(flow, checkpoint)
    coded = runner(seal_encoder=str, seal_decoder=lambda name, value: Path(value))
    assert coded.load_checkpoint(flow, coded.dump_checkpoint(flow, checkpoint)).state == Loose()


async def test_an_engine_can_drive_the_steps_one_at_a_time(shop):
    runner, statuses = aa.FlowRunner(aa.Executor(shop.registry), approval=aa.AutoApprove()), []
    start = {}
    while start is not None:
        result = await runner.advance(reviewed(), start)
        statuses.append(result.status)
        start = result.checkpoint
    assert (statuses, len(shop.done)) == (["running", "done"], 1)
