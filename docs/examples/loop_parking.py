import asyncio

import agent_adapter as aa
from agent_adapter.testing import Call, ScriptedModel

registry = aa.Registry()


@registry.tool(confirm=True)
def cancel(order_id: str) -> str:
    """Cancel an order."""
    return f"cancelled {order_id}"


async def main() -> None:
    model = ScriptedModel([Call("cancel", {"order_id": "A1"}), "Your order is cancelled."])
    executor = aa.Executor(registry, approval=aa.DeferredApproval.sqlite("approvals.db"))
    ask = [aa.Message(role="user", content="Cancel A1, please.")]

    parked = await aa.run_tool_loop(model, registry, ask, executor=executor)
    print(parked.finish, [request.tool for request in parked.pending])

    await executor.decide(parked.pending[0].approval_id, True)
    done = await aa.run_tool_loop(
        model, registry, parked.messages, executor=executor, run_id=parked.run_id
    )
    print(done.finish, done.final.text)


asyncio.run(main())
