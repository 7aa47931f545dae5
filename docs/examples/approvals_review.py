import agent_adapter as aa


@aa.tool(confirm=lambda call, ctx: call.arguments["amount"] > 10)
def refund(order_id: str, amount: int) -> str:
    """Refund an order."""
    return f"refunded {amount} on {order_id}"


executor = aa.Executor(approval=aa.DeferredApproval.sqlite("approvals.db"))
for amount in (5, 80):
    call = aa.ToolCall(name="refund", arguments={"order_id": "B2", "amount": amount})
    print(executor.run_call_sync(call).status)

# The reviewer's side.
for record in executor.pending_sync():
    request = record.request
    half = aa.Decision(approved=True, edited_args=request.shown_arguments | {"amount": 40})
    print(executor.resume_sync(request.approval_id, half, decided_by="reviewer").value)
