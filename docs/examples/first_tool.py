import agent_adapter as aa

registry = aa.Registry()


@registry.tool(confirm=True)
def refund(order_id: str, amount: float) -> str:
    """Refund an order."""
    return f"refunded {amount:.2f} on {order_id}"


executor = aa.Executor(registry, state="state.db")

try:
    executor.run_sync("refund", {"order_id": "B2", "amount": 20})
except aa.ApprovalPending as parked:
    # Later, in any process. A second resume is refused.
    print(executor.resume_sync(parked.approval_id, True, decided_by="reviewer").value)
