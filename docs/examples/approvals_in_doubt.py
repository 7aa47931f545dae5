import asyncio

import agent_adapter as aa


@aa.tool(confirm=True, timeout=0.01)
async def wire(amount: int) -> str:
    """Wire money. This bank never answers."""
    return await asyncio.Future()


executor = aa.Executor(approval=aa.DeferredApproval.sqlite("approvals.db"))
call, ctx = aa.ToolCall(name="wire", arguments={"amount": 50}, id="c1"), executor.context()
approval_id = executor.run_call_sync(call, ctx).approval_id
print(executor.resume_sync(approval_id, True).error.kind)

for record in executor.in_doubt_sync():
    # Someone has looked at the bank statement.
    executor.settle_sync(record.request.approval_id, value="transfer 881", decided_by="ops")
print(executor.run_call_sync(call, ctx).value)
