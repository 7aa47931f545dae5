import asyncio

import agent_adapter as aa
from agent_adapter.approval import Grants


@aa.tool(confirm=True)
def refund(order: str, amount: int) -> str:
    """Refund an order."""
    return f"refunded {amount} on {order}"


async def main() -> None:
    executor = aa.Executor(state="state.db")

    async def ask(order: str, amount: int) -> aa.ToolResult:
        call = aa.ToolCall(name="refund", arguments={"order": order, "amount": amount})
        return await executor.run_call(call, executor.context(user_id="ray"))

    first = (await ask("A", 50)).approval_id
    await executor.resume(first, True, decided_by="ann")
    await Grants(executor).for_calls_like(first, by="ann", any_of=["order"], up_to=["amount"])
    print((await ask("B", 20)).status, (await ask("C", 80)).status)


asyncio.run(main())
