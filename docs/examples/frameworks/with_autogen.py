import asyncio

from autogen_agentchat.agents import AssistantAgent
from autogen_ext.models.openai import OpenAIChatCompletionClient

import agent_adapter as aa
from agent_adapter.integrations.autogen import autogen_meter
from agent_adapter.runtime import use_context
from agent_adapter.testing import Call, ScriptedServer


@aa.tool(confirm=True)
def refund(order_id: str) -> str:
    """Refund an order."""
    print("refunding", order_id)
    return "refunded"


async def main(base_url: str) -> None:
    reviewer = aa.CallbackApproval(lambda request: request.arguments["order_id"] == "B2")
    executor = aa.Executor(approval=reviewer, ledger=aa.Ledger(), hooks=[aa.BudgetHook(0.50)])
    model = "gpt-4o-mini-2024-07-18"
    client = OpenAIChatCompletionClient(model=model, base_url=base_url, api_key="none")
    agent = AssistantAgent(
        "clerk",
        autogen_meter(client, executor),
        tools=aa.attach("autogen", executor=executor),
        max_tool_iterations=5,
    )
    with use_context(executor.context(user_id="customer-7")) as ctx:
        result = await agent.run(task="Refund order B2.")
    await client.close()
    print(
        result.messages[-1].to_text(), [entry.kind for entry in executor.ledger.entries(ctx.run_id)]
    )


with ScriptedServer([Call("refund", {"order_id": "B2"}), "Done."]) as server:
    asyncio.run(main(server.openai_url))
