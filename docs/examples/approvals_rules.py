import agent_adapter as aa
from agent_adapter.approval import accept, propose_rules


@aa.tool(confirm=True)
def refund(amount: int) -> str:
    """Refund an amount."""
    return f"refunded {amount}"


store = aa.MemoryApprovalStore()
executor = aa.Executor(approval=aa.DeferredApproval(store))
for amount, reviewer in [(5, "ann"), (8, "bo"), (12, "ann"), (15, "bo"), (20, "ann")]:
    parked = executor.run_call_sync(aa.ToolCall(name="refund", arguments={"amount": amount}))
    executor.resume_sync(parked.approval_id, True, decided_by=reviewer)

(rule,) = propose_rules(aa.run_sync(store.list()))
print(rule.describe())
accepted = accept(rule, accepted_by="ann")  # commit accepted.code, and use its `confirm`
