import asyncio

from agent_framework import Agent
from agent_framework.openai import OpenAIChatCompletionClient

import agent_adapter as aa
from agent_adapter.integrations.agent_framework import agent_framework_meter, resolve_approvals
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
        OpenAIChatCompletionClient(model="gpt-4o-mini", base_url=base_url, api_key="none"),
        tools=aa.attach("agent_framework", executor=executor),
        middleware=[agent_framework_meter(executor)],
    )
    session = agent.create_session()
    with use_context(executor.context(user_id="customer-7")) as ctx:
        response = await agent.run("Refund order B2.", session=session)
        while response.user_input_requests:
            answers = await resolve_approvals(
                response, reviewer, executor.registry, session=session
            )
            response = await agent.run(answers, session=session)
    print(response.text, [entry.kind for entry in executor.ledger.entries(ctx.run_id)])


with ScriptedServer([Call("refund", {"order_id": "B2"}), "Done."]) as server:
    asyncio.run(main(server.openai_url))
