import agent_adapter as aa
from agent_adapter.hooks import ToolInvocation

registry = aa.Registry()


@registry.tool
def refund(amount: float) -> str:
    """Refund an amount."""
    return f"refunded {amount}"


class ReviewLargeRefunds(aa.Hook):
    async def before_tool(self, inv: ToolInvocation) -> None:
        if inv.spec.name == "refund" and inv.call.arguments["amount"] > 100:
            inv.require_approval("over 100")

    async def on_tool_end(self, inv: ToolInvocation, result: aa.ToolResult) -> None:
        print(result.name, result.status)


executor = aa.Executor(registry, hooks=[ReviewLargeRefunds()], approval=aa.AutoDeny())
for amount in [20, 500]:
    aa.run_sync(executor.run_call(aa.ToolCall(name="refund", arguments={"amount": amount})))
