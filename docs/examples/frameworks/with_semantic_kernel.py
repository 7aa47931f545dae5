import asyncio

from openai import AsyncOpenAI
from semantic_kernel import Kernel
from semantic_kernel.agents import ChatCompletionAgent
from semantic_kernel.connectors.ai.open_ai import OpenAIChatCompletion

import agent_adapter as aa
from agent_adapter.integrations.semantic_kernel import (
    approval_filter,
    kernel_plugin,
    semantic_kernel_meter,
)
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
    kernel = Kernel(plugins=[kernel_plugin(executor.registry, executor=executor)])
    kernel.add_filter("auto_function_invocation", approval_filter(reviewer, executor.registry))
    client = AsyncOpenAI(base_url=base_url, api_key="none")
    service = OpenAIChatCompletion(ai_model_id="gpt-4o-mini", async_client=client)
    agent = ChatCompletionAgent(kernel=kernel, service=semantic_kernel_meter(service, executor))
    with use_context(executor.context(user_id="customer-7")) as ctx:
        reply = await agent.get_response("Refund order B2.")
    await client.close()
    print(reply, [entry.kind for entry in executor.ledger.entries(ctx.run_id)])


with ScriptedServer([Call("agent_adapter-refund", {"order_id": "B2"}), "Done."]) as server:
    asyncio.run(main(server.openai_url))
