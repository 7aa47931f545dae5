import asyncio

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from pydantic import BaseModel

import agent_adapter as aa
from agent_adapter.flow import Call
from agent_adapter.integrations.langgraph import LangGraphApproval, compile_flow, run_compiled


class Order(BaseModel):
    amount: int
    receipt: str = ""


registry = aa.Registry()


@registry.tool(confirm=True)
def refund(amount: int) -> str:
    """Refund an order."""
    return f"refunded {amount}"


flow = aa.Flow("refund", state=Order)
flow.node("pay", Call("refund", lambda order: {"amount": order.amount}, into="receipt")).end("pay")


async def main():
    approval = LangGraphApproval()
    graph = compile_flow(flow, executor=aa.Executor(registry, approval=approval))
    app, config = graph.compile(InMemorySaver()), {"configurable": {"thread_id": "order-1"}}

    (pause,) = (await app.ainvoke({"amount": 40}, config))["__interrupt__"]
    print(pause.value["tool"], pause.value["arguments"])

    result = await run_compiled(app, Command(resume=approval.answer(pause, True)), config)
    print(result.status, result.state.receipt)


asyncio.run(main())
