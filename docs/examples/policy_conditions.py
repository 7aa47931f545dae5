from pathlib import Path

import agent_adapter as aa
from agent_adapter.policy import load_policy

registry = aa.Registry()


@registry.tool(effects="read")
def get_order(order_id: str) -> dict[str, str]:
    """An order."""
    return {"status": "pending" if order_id == "A1" else "delivered"}


@registry.tool(effects="write")
def refund(order_id: str, amount: int) -> str:
    """Refund an amount."""
    return f"refunded {amount}"


policy = load_policy(Path(__file__).with_name("policy_conditions.yaml"))
executor = policy.apply(aa.Executor(registry))
ada = executor.context(user_id="ada")

for name, arguments in [
    ("refund", {"order_id": "B2", "amount": 300}),
    ("refund", {"order_id": "A1", "amount": 300}),
    ("get_order", {"order_id": "A1"}),
    ("refund", {"order_id": "A1", "amount": 300}),
    ("refund", {"order_id": "A1", "amount": 300}),
]:
    print(executor.run_call_sync(aa.ToolCall(name=name, arguments=arguments), ada).text)
