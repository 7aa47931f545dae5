import asyncio

from ag2 import Agent
from ag2.config import OpenAIConfig

import agent_adapter as aa
from agent_adapter.integrations.ag2 import ag2_meter, ag2_tools
from agent_adapter.runtime import use_context
from agent_adapter.testing import Call, ScriptedServer


@aa.tool(confirm=True)
def refund(order_id: str) -> str:
    """Refund an order."""
    print("refunding", order_id)
    return "refunded"


async def main(base_url: str) -> None:
    reviewer = aa.CallbackApproval(lambda request: request.arguments["order_id"] == "B2")
    executor = aa.Executor(ledger=aa.Ledger(), hooks=[aa.BudgetHook(0.50)])
    agent = Agent(
        "clerk",
        config=OpenAIConfig("gpt-4o-mini", base_url=base_url, api_key="none"),
        tools=ag2_tools(executor.registry, executor=executor, approval=reviewer),
        middleware=[ag2_meter(executor)],
    )
    with use_context(executor.context(user_id="customer-7")) as ctx:
        reply = await agent.ask("Refund order B2.")
    print(reply.body, [entry.kind for entry in executor.ledger.entries(ctx.run_id)])


with ScriptedServer([Call("refund", {"order_id": "B2"}), "Done."]) as server:
    asyncio.run(main(server.openai_url))
