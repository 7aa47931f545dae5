from datetime import date

import agent_adapter as aa
from agent_adapter.approval import DeferredApproval, MemoryApprovalStore


async def test_a_derived_executor_resumes_with_its_own_registry_and_ledger():
    registry, ledger, store = aa.Registry(), aa.Ledger(), MemoryApprovalStore()
    registry.wrap(lambda: date(2026, 1, 2), name="day", description="A day.", confirm=True)
    base = aa.Executor(aa.Registry(), approval=DeferredApproval(store), ledger=aa.Ledger())
    derived = base.derive(registry=registry, ledger=ledger)
    parked = await derived.run_call(aa.ToolCall(name="day"))
    await derived.resume(parked.approval_id, True)
    assert (await store.get(parked.approval_id)).outcome.result == date(2026, 1, 2)
    assert ([entry.model for entry in ledger.entries()], base.ledger.entries()) == (["day"], [])
    assert "day" not in base.registry
