import asyncio

from google.adk.agents import LlmAgent
from google.adk.apps import App
from google.adk.integrations.openai import OpenAILlm
from google.adk.runners import InMemoryRunner
from google.genai import types

import agent_adapter as aa
from agent_adapter.integrations.adk import adk_meter, resolve_confirmations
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
    agent = LlmAgent(
        name="support",
        model=OpenAILlm(model="gpt-4o-mini", base_url=base_url, api_key="none"),
        tools=aa.attach("adk", executor=executor),
    )
    runner = InMemoryRunner(app=App(name="shop", root_agent=agent, plugins=[adk_meter(executor)]))
    session = await runner.session_service.create_session(app_name="shop", user_id="customer-7")
    message = types.UserContent("Refund order B2.")
    with use_context(executor.context(user_id="customer-7")) as ctx:
        while message:
            run = runner.run_async(user_id="customer-7", session_id=session.id, new_message=message)
            events = [event async for event in run]
            message = await resolve_confirmations(events, reviewer, executor.registry)
    answer = events[-1].content.parts[0].text
    print(answer, [entry.kind for entry in executor.ledger.entries(ctx.run_id)])


with ScriptedServer([Call("refund", {"order_id": "B2"}), "Done."]) as server:
    asyncio.run(main(server.openai_url))
