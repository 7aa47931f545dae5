import asyncio

from agno.agent import Agent
from agno.models.openai import OpenAIChat

import agent_adapter as aa
from agent_adapter.integrations.agno import agno_meter, resolve_requirements
from agent_adapter.runtime import use_context
from agent_adapter.testing import Call, ScriptedServer


@aa.tool(confirm=True)
def refund(order_id: str) -> str:
    """Refund an order."""
    print("refunding", order_id)
    return "refunded"


async def main(base_url: str) -> None:
    executor = aa.Executor(ledger=aa.Ledger(), hooks=[aa.BudgetHook(0.50)])
    reviewer = aa.CallbackApproval(lambda request: request.arguments["order_id"] == "B2")
    model = OpenAIChat(id="gpt-4o-mini", base_url=base_url, api_key="none")
    agent = Agent(model=agno_meter(model, executor), tools=aa.attach("agno", executor=executor))
    with use_context(executor.context(user_id="customer-7")) as ctx:
        output = await agent.arun("Refund order B2.")
        while output.is_paused:
            await resolve_requirements(output, reviewer, executor.registry)
            output = await agent.acontinue_run(output)
    print(output.content, [entry.kind for entry in executor.ledger.entries(ctx.run_id)])


with ScriptedServer([Call("refund", {"order_id": "B2"}), "Done."]) as server:
    asyncio.run(main(server.openai_url))
