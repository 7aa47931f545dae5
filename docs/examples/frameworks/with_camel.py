from camel.agents import ChatAgent
from camel.models import ModelFactory
from camel.models.stub_model import StubTokenCounter
from camel.types import ModelPlatformType

import agent_adapter as aa
from agent_adapter.integrations.camel import camel_meter
from agent_adapter.runtime import use_context
from agent_adapter.testing import Call, ScriptedServer


@aa.tool(confirm=True)
def refund(order_id: str) -> str:
    """Refund an order."""
    print("refunding", order_id)
    return "refunded"


def main(base_url: str) -> None:
    reviewer = aa.CallbackApproval(lambda request: request.arguments["order_id"] == "B2")
    executor = aa.Executor(approval=reviewer, ledger=aa.Ledger(), hooks=[aa.BudgetHook(0.50)])
    model = ModelFactory.create(
        ModelPlatformType.OPENAI_COMPATIBLE_MODEL,
        "gpt-4o-mini",
        url=base_url,
        api_key="none",
        token_counter=StubTokenCounter(),  # the default one downloads a tokenizer
    )
    tools = aa.attach("camel", executor=executor)
    agent = ChatAgent("You work in a shop.", camel_meter(model, executor), tools=tools)
    with use_context(executor.context(user_id="customer-7")) as ctx:
        reply = agent.step("Refund order B2.")
    print(reply.msg.content, [entry.kind for entry in executor.ledger.entries(ctx.run_id)])


with ScriptedServer([Call("refund", {"order_id": "B2"}), "Done."]) as server:
    main(server.openai_url)
