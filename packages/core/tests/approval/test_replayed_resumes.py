import asyncio
from datetime import date

import pytest

import agent_adapter as aa
from agent_adapter.errors import ApprovalAlreadyDecided


@pytest.fixture
async def parked():
    registry, runs = aa.Registry(), []

    @registry.tool(confirm=True)
    async def book() -> date:
        """Book a day."""
        runs.append(1)
        await asyncio.sleep(0)
        return date(2030, 1, 2)

    executor = aa.Executor(registry, approval=aa.DeferredApproval(aa.MemoryApprovalStore()))
    return executor, (await executor.run_call(aa.ToolCall(name="book"))).approval_id, runs


async def test_a_replayed_resume_gives_the_stored_outcome(parked):
    executor, approval_id, runs = parked
    raced = await asyncio.gather(*(executor.resume(approval_id, True, replay=True) for _ in "abc"))
    assert [result.ok and not result.replayed for result in raced].count(True) == 1
    again = await executor.resume(approval_id, replay=True)
    assert (again.value, again.replayed, runs) == (date(2030, 1, 2), True, [1])


async def test_a_replayed_denial_stays_one(parked):
    executor, approval_id, runs = parked
    for _ in range(2):
        assert (await executor.resume(approval_id, False, replay=True)).status == "denied"
    with pytest.raises(ApprovalAlreadyDecided):
        await executor.resume(approval_id, True, replay=True)
    assert runs == []
