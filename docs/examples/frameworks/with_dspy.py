import dspy

import agent_adapter as aa
from agent_adapter.integrations.dspy import dspy_meter
from agent_adapter.runtime import use_context
from agent_adapter.testing import Call, ScriptedServer


@aa.tool(confirm=True)
def refund(order_id: str) -> str:
    """Refund an order."""
    print("refunding", order_id)
    return "refunded"


reviewer = aa.CallbackApproval(lambda request: request.arguments["order_id"] == "B2")
executor = aa.Executor(approval=reviewer, ledger=aa.Ledger(), hooks=[aa.BudgetHook(0.50)])
script = [Call("refund", {"order_id": "B2"}), Call("submit", {"answer": "Done."})]

with ScriptedServer(script) as server:
    lm = dspy.LM("openai/gpt-4o-mini", api_base=server.openai_url, api_key="none", cache=False)
    agent = dspy.ReAct("question -> answer", aa.attach("dspy", executor=executor))
    agent.set_lm(dspy_meter(lm, executor))
    with use_context(executor.context(user_id="customer-7")) as ctx:
        result = agent(question="Refund order B2.")
print(result.answer, [entry.kind for entry in executor.ledger.entries(ctx.run_id)])
