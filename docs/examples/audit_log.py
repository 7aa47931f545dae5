import agent_adapter as aa
from agent_adapter.audit import audit, read_entries, verify

KEY = "read this from your secret store"


@aa.tool(confirm=True)
def refund(amount: int) -> str:
    """Refund an amount."""
    return f"refunded {amount}"


executor = aa.Executor(approval=aa.AutoApprove())
with audit(executor, folder="audit", key=KEY, fail_closed=True):
    executor.run_sync("refund", {"amount": 20})

print(verify("audit", KEY).summary())
print([record["action"] for record in read_entries("audit", KEY)])
