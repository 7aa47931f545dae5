from haystack.components.agents import Agent
from haystack.components.generators.chat import OpenAIChatGenerator
from haystack.dataclasses import ChatMessage
from haystack.utils import Secret

import agent_adapter as aa
from agent_adapter.integrations.haystack import confirmation_hook, haystack_meter
from agent_adapter.runtime import use_context
from agent_adapter.testing import Call, ScriptedServer


@aa.tool(confirm=True)
def refund(order_id: str) -> str:
    """Refund an order."""
    print("refunding", order_id)
    return "refunded"


reviewer = aa.CallbackApproval(lambda request: request.arguments["order_id"] == "B2")
executor = aa.Executor(ledger=aa.Ledger(), hooks=[aa.BudgetHook(0.50)])

with ScriptedServer([Call("refund", {"order_id": "B2"}), "Done."]) as server:
    key = Secret.from_token("none")
    model = OpenAIChatGenerator(api_key=key, model="gpt-4o-mini", api_base_url=server.openai_url)
    agent = Agent(
        chat_generator=haystack_meter(model, executor),
        tools=aa.attach("haystack", executor=executor),
        hooks={"before_tool": [confirmation_hook(reviewer, executor.registry)]},
    )
    with use_context(executor.context(user_id="customer-7")) as ctx:
        result = agent.run([ChatMessage.from_user("Refund order B2.")])
    agent.close()
print(result["last_message"].text, [entry.kind for entry in executor.ledger.entries(ctx.run_id)])
