from smolagents import LogLevel, OpenAIModel, ToolCallingAgent

import agent_adapter as aa
from agent_adapter.integrations.smolagents import smolagents_meter
from agent_adapter.runtime import use_context
from agent_adapter.testing import Call, ScriptedServer


@aa.tool(confirm=True)
def refund(order_id: str) -> str:
    """Refund an order."""
    print("refunding", order_id)
    return "refunded"


reviewer = aa.CallbackApproval(lambda request: request.arguments["order_id"] == "B2")
executor = aa.Executor(approval=reviewer, ledger=aa.Ledger(), hooks=[aa.BudgetHook(0.50)])
script = [Call("refund", {"order_id": "B2"}), Call("final_answer", {"answer": "Done."})]

with ScriptedServer(script) as server:
    model = OpenAIModel("gpt-4o-mini", api_base=server.openai_url, api_key="none")
    agent = ToolCallingAgent(
        aa.attach("smolagents", executor=executor),
        smolagents_meter(model, executor),
        verbosity_level=LogLevel.OFF,
    )
    with use_context(executor.context(user_id="customer-7")) as ctx:
        answer = agent.run("Refund order B2.")
print(answer, [entry.kind for entry in executor.ledger.entries(ctx.run_id)])
