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


async def test_a_derived_executor_parks_and_counts_in_the_state_that_it_is_given(shop, tmp_path):
    def worker():
        executor = aa.Executor(shop.registry, limits=aa.RunLimits(max_calls=1))
        return executor.derive(state=tmp_path / "state.db")

    refund, mail = shop.registry.get("refund"), shop.registry.get("mail")
    parked = await worker().result_of(refund, {"order": "A"}, aa.ToolContext("r"))
    assert [record.approval_id for record in await worker().pending()] == [parked.approval_id]
    refused = await worker().result_of(mail, {"to": "ann"}, aa.ToolContext("r"))
    assert refused.error.kind == "run-limit-exceeded"


async def test_a_tool_that_declares_no_effects_can_be_recorded_as_a_write_is(shop, tmp_path):
    call = aa.ToolCall(name="mail", arguments={"to": "ann"}, id="c")
    for _ in range(2):
        executor = aa.Executor(shop.registry, state=tmp_path / "state.db")
        result = await executor.derive(records_undeclared=True).run_call(call, aa.ToolContext("r"))
    assert (result.value, result.replayed, shop.done) == ("sent", True, [("mail", "ann")])
