from pathlib import Path

import agent_adapter as aa
from agent_adapter.policy import load_policy


@aa.tool(effects="read")
def customer(order_id: str) -> str:
    """Who placed an order."""
    return "ada@example.com"


@aa.tool(effects="write")
def refund(amount: int) -> str:
    """Refund an amount."""
    return f"refunded {amount}"


policy = load_policy(Path(__file__).with_name("policy.yaml"), env="prod")
executor = policy.apply(aa.Executor())
support = executor.context(extras={"team": "support"})

print(executor.run_sync("customer", {"order_id": "A1"}, support))
print(executor.run_sync("refund", {"amount": 20}, support))
print(policy.explain("refund"))
