import agent_adapter as aa
from agent_adapter.approval import DeferredApproval, MemoryApprovalStore
from agent_adapter.integrations.base import parked_run


async def test_only_its_own_caller_finds_a_parked_call_and_only_until_it_is_used():
    def pay(amount: int) -> int:
        """Pay."""
        return amount

    registry = aa.Registry()
    spec = registry.wrap(pay, confirm=True)
    executor = aa.Executor(registry, approval=DeferredApproval(MemoryApprovalStore()))
    ann, bob = executor.context(user_id="ann"), executor.context(user_id="bob")
    parked = await executor.run_call(aa.ToolCall(name="pay", arguments={"amount": 3}), ann)

    assert await parked_run(spec, {"amount": "3"}, executor, ann) == ann.run_id
    assert await parked_run(spec, {"amount": 3}, executor, bob) == ""
    assert await parked_run(spec, {"amount": 4}, executor, ann) == ""
    assert await parked_run(spec, {"amount": "x"}, executor, ann) == ""
    await executor.resume(parked.approval_id, True)
    assert await parked_run(spec, {"amount": 3}, executor, ann) == ""
