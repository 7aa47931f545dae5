import asyncio

from pydantic_ai import Agent, DeferredToolRequests
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

import agent_adapter as aa
from agent_adapter.integrations.pydantic_ai import pydantic_ai_meter, resolve_deferred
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
        OpenAIChatModel("gpt-4o-mini", provider=OpenAIProvider(base_url=base_url, api_key="none")),
        tools=aa.attach("pydantic_ai", executor=executor),
        capabilities=[pydantic_ai_meter(executor)],
        output_type=[str, DeferredToolRequests],
    )
    with use_context(executor.context(user_id="customer-7")) as ctx:
        result = await agent.run("Refund order B2.")
        while isinstance(result.output, DeferredToolRequests):
            answers = await resolve_deferred(result.output, reviewer)
            history = result.all_messages()
            result = await agent.run(message_history=history, deferred_tool_results=answers)
    print(result.output, [entry.kind for entry in executor.ledger.entries(ctx.run_id)])


with ScriptedServer([Call("refund", {"order_id": "B2"}), "Done."]) as server:
    asyncio.run(main(server.openai_url))
