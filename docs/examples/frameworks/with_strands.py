from strands import Agent
from strands.models.openai import OpenAIModel

import agent_adapter as aa
from agent_adapter.integrations.strands import strands_approval_hook, strands_meter
from agent_adapter.runtime import use_context
from agent_adapter.testing import Call, ScriptedServer


@aa.tool(confirm=True)
def refund(order_id: str) -> str:
    """Refund an order."""
    print("refunding", order_id)
    return "refunded"


def main(base_url: str) -> None:
    executor = aa.Executor(ledger=aa.Ledger(), hooks=[aa.BudgetHook(0.50)])
    reviewer = aa.CallbackApproval(lambda request: request.arguments["order_id"] == "B2")
    agent = Agent(
        OpenAIModel(client_args={"base_url": base_url, "api_key": "none"}, model_id="gpt-4o-mini"),
        tools=aa.attach("strands", executor=executor),
        hooks=[strands_approval_hook(reviewer, executor.registry)],
        plugins=[strands_meter(executor)],
        callback_handler=None,
    )
    with use_context(executor.context(user_id="customer-7")) as ctx:
        answer = str(agent("Refund order B2.")).strip()
    print(answer, [entry.kind for entry in executor.ledger.entries(ctx.run_id)])


with ScriptedServer([Call("refund", {"order_id": "B2"}), "Done."]) as server:
    main(server.openai_url)
