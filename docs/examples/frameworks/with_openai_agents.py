import asyncio

from agents import Agent, OpenAIResponsesModel, Runner
from openai import AsyncOpenAI

import agent_adapter as aa
from agent_adapter.integrations.openai_agents import openai_agents_meter, resolve_interruptions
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
    agent = Agent(
        "support",
        model=OpenAIResponsesModel("gpt-4o-mini", AsyncOpenAI(base_url=base_url, api_key="none")),
        tools=aa.attach("openai_agents", executor=executor),
    )
    meter = openai_agents_meter(executor)
    with use_context(executor.context(user_id="customer-7")) as ctx:
        result = await Runner.run(agent, "Refund order B2.", hooks=meter)
        while result.interruptions:
            state = await resolve_interruptions(result, reviewer)
            result = await Runner.run(agent, state, hooks=meter)
    print(result.final_output, [entry.kind for entry in executor.ledger.entries(ctx.run_id)])


with ScriptedServer([Call("refund", {"order_id": "B2"}), "Done."]) as server:
    asyncio.run(main(server.openai_url))
