import agent_adapter as aa
from agent_adapter.backends.cedar import CedarPolicy

POLICIES = """
permit (principal in Group::"support", action == Action::"refund", resource);

@id("cap") @reason("Refund 500 at most.")
forbid (principal, action == Action::"refund", resource) when { context.arguments.amount > 500 };
"""


@aa.tool(effects="write")
def refund(amount: int) -> str:
    """Refund an amount."""
    return f"refunded {amount}"


executor = aa.Executor(policy=CedarPolicy(POLICIES))
ada = aa.ToolContext(principal=aa.Principal("ada", claims={"groups": ["support"]}))
for amount in (20, 900):
    print(
        executor.run_call_sync(aa.ToolCall(name="refund", arguments={"amount": amount}), ada).text
    )
