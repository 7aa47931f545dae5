import pytest
from pydantic import BaseModel

import agent_adapter as aa
from agent_adapter.exec import ResumableAgent, agent_tool, mark_untrusted, untrusted_sources
from agent_adapter.flow import NodeNotes, node_executor


def pay(amount: int) -> str:
    """Pay."""
    return f"paid {amount}"


def parking(*specs):
    return aa.Executor(aa.Registry(specs), approval=aa.DeferredApproval(aa.MemoryApprovalStore()))


async def test_a_resumable_agent_gets_its_latest_progress_back():
    class Payer(ResumableAgent):
        registry = aa.Registry([aa.build_spec(pay, confirm=True)])

        async def answer(self, call):
            visits = (call.progress or 0) + 1
            try:
                for amount in (1, 2):
                    await call.executor.run_spec(self.registry.get("pay"), {"amount": amount})
            except aa.ApprovalPending as parked:
                await call.save(visits, parked.requests)
                raise
            return f"{visits} visits"

    executor = parking(agent_tool(Payer(), name="payer", description="Pays."))
    call, ctx = aa.ToolCall(name="payer", arguments={"task": "x"}, id="c"), executor.context()
    for _ in range(2):
        await executor.decide((await executor.run_call(call, ctx)).approval_id, True)
    assert [(await executor.run_call(call, ctx)).value for _ in range(2)] == ["3 visits"] * 2


async def test_a_run_can_be_marked_as_having_read_untrusted_content():
    executor = parking(aa.build_spec(pay, effects="write"))
    mark_untrusted((ctx := executor.context()).run, ["mail"])
    assert untrusted_sources(ctx.run) == ["mail"]
    with pytest.raises(aa.ApprovalPending):
        await executor.run("pay", {"amount": 1}, ctx)


async def test_a_node_finds_its_notes_when_it_starts_over():
    class State(BaseModel):
        seen: str = ""

    async def node(state, ctx):
        first, second = NodeNotes(ctx, "t"), NodeNotes(ctx, "t")
        seen = f"{first.get('n')} {second.get('n')}"
        first.set("n", 1)
        await node_executor(ctx).run("pay", {"amount": 1})
        return {"seen": seen}

    runner = aa.FlowRunner(parking(aa.build_spec(pay, confirm=True)))
    flow = aa.Flow("f", state=State).node("n", node).end("n")
    paused = await runner.run(flow)
    assert (await runner.resume(flow, paused.checkpoint, True)).state.seen == "1 None"
