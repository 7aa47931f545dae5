import agent_adapter as aa
from agent_adapter.errors import ApprovalForbidden


@aa.tool(approvers={"groups": ["finance"], "count": 2})
def refund(amount: int) -> str:
    """Refund an amount."""
    return f"refunded {amount}"


executor = aa.Executor(state="state.db")
call = aa.ToolCall(name="refund", arguments={"amount": 900})
waiting = executor.run_call_sync(call, executor.context(user_id="ray")).approval_id

for name in ("ray", "ann", "ann", "bob"):
    reviewer = aa.Principal(name, claims={"groups": ["finance"]})
    try:
        print(name, executor.resume_sync(waiting, True, decided_by=reviewer).status)
    except ApprovalForbidden:
        print(name, "is refused")
