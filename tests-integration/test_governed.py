import pytest

import agent_adapter as aa
from agent_adapter.approval import Pauses
from agent_adapter.errors import CallsPaused
from agent_adapter.exec._call import pause
from agent_adapter.integrations.base import GateCall, Governor, ask_paused
from agent_adapter.policy import load_policy
from agent_adapter.runtime import new_id
from agent_adapter.state import MemoryStateStore

RULES = [
    {"tools": "refund", "confirm": True, "reason": "a refund"},
    {"tools": "refund", "confirm": "amount > 100", "approvers": {"count": 2}},
]


@pytest.fixture
def executor():
    policy = load_policy({"rules": RULES})
    return aa.Executor(aa.Registry(), state=MemoryStateStore(), policy=policy)


def refund(executor, amount):
    tool = Governor(executor, "").tool("refund", "", {"properties": {"amount": {}}})
    return GateCall(tool, {"amount": amount}, aa.ToolContext(new_id(), new_id()), "turn")


async def parked(executor, call):
    with pytest.raises(aa.ApprovalPending) as pending:
        await ask_paused(executor.approval, [call])
    return pending.value.request


async def test_an_operators_pause_leaves_no_request_that_lacks_its_approvers(executor, monkeypatch):
    monkeypatch.setattr(pause, "_TRUSTED_S", -1)
    call = refund(executor, 500)
    await Pauses(executor).pause()
    with pytest.raises(CallsPaused):
        await ask_paused(executor.approval, [call])
    assert not await executor.pending()
    await Pauses(executor).unpause()
    request = await parked(executor, call)
    assert [rule.count for rule in request.approvers] == [2] and "a refund" in request.hint


@pytest.mark.parametrize("has_gate", [True, False])
@pytest.mark.parametrize(("edited", "ran"), [(4, [{"amount": 4}]), (500, [])])
async def test_decide_takes_an_edit_which_runs_only_on_its_own_approvers(
    executor, has_gate, edited, ran
):
    call, done = refund(executor, 5), []

    async def deliver():
        passage = await call.tool.admit(call.arguments, call.native, turn=call.turn)
        passage.run_sync(done.append)

    await (parked(executor, call) if has_gate else deliver())
    (record,) = await executor.pending()
    edit = aa.Decision(approved=True, edited_args={"amount": edited})
    await executor.decide(record.approval_id, edit, decided_by="ann")
    if has_gate:
        await ask_paused(executor.approval, [call])
    await deliver()
    assert done == ran and len(await executor.pending()) == (not ran)
