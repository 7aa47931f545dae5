"""An approval inside a served agent, or behind `call_tool`, can be answered and gone on from."""

import pytest

import agent_adapter as aa
from agent_adapter.agents import Agent
from agent_adapter.handlers import handle_envelope
from agent_adapter.integrations.mcp import mcp_client, mcp_server
from agent_adapter.retrieval import ToolIndex
from agent_adapter.testing import Call, ScriptedModel

CALLS = [("clerk", {"task": "Pay"}), ("call_tool", {"name": "pay", "arguments": {"amount": 5}})]


@pytest.fixture
def shop():
    def pay(amount: int) -> str:
        """Pay a bill."""
        executor.paid.append(amount)
        return "paid"

    def step(request):
        last = request.messages[-1]
        return last.content if last.role == "tool" else Call("pay", {"amount": 5})

    inner = aa.Registry([aa.build_spec(pay, confirm=True)])
    clerk = Agent("clerk", model=ScriptedModel(step), tools=inner)
    port = aa.DeferredApproval(aa.MemoryApprovalStore())
    executor = aa.Executor(aa.Registry([clerk.as_tool()]), approval=port)
    executor.registry.add_many(ToolIndex(inner).tools(executor=executor))
    executor.paid = []
    return executor


@pytest.mark.parametrize(("name", "arguments"), CALLS)
async def test_an_mcp_client_with_no_ids_comes_back_to_the_inner_request(shop, name, arguments):
    async with mcp_client(mcp_server(shop.registry, executor=shop)) as client:
        for approved, says in ((True, "paid"), (False, "approval-denied"), (True, "paid")):
            for _ in range(2):
                await client.call_tool(name, arguments)
            (waiting,) = await shop.pending()
            await shop.decide(waiting.approval_id, approved)
            assert says in (await client.call_tool(name, arguments)).content[0].text
    assert shop.paid == [5, 5]


@pytest.mark.parametrize(("name", "arguments"), CALLS)
async def test_a_queue_is_told_to_send_the_outer_call_again(shop, name, arguments):
    body = {"tool": name, "arguments": arguments}
    parked = await handle_envelope(shop, body, message_id="1")
    await shop.decide(parked["approval_id"], True)
    refused = await handle_envelope(shop, {"approval_id": parked["approval_id"]})
    assert "send that call again" in refused["error"]["message"]
    body |= {key: parked[key] for key in ("run_id", "call_id")}
    replies = [await handle_envelope(shop, body, message_id=number) for number in "23"]
    assert ([reply["result"] for reply in replies], shop.paid) == (["paid"] * 2, [5])
