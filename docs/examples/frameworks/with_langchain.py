from langchain.agents import create_agent
from langchain_openai import ChatOpenAI

import agent_adapter as aa
from agent_adapter.integrations.langchain import langchain_meter
from agent_adapter.runtime import use_context
from agent_adapter.testing import Call, ScriptedServer


@aa.tool(confirm=True)
def refund(order_id: str) -> str:
    """Refund an order."""
    print("refunding", order_id)
    return "refunded"


reviewer = aa.CallbackApproval(lambda request: request.arguments["order_id"] == "B2")
executor = aa.Executor(approval=reviewer, ledger=aa.Ledger(), hooks=[aa.BudgetHook(0.50)])

with ScriptedServer([Call("refund", {"order_id": "B2"}), "Done."]) as server:
    model = ChatOpenAI(model="gpt-4o-mini", base_url=server.openai_url, api_key="none")
    agent = create_agent(model, aa.attach("langchain", executor=executor))
    config = {"callbacks": [langchain_meter(executor)]}
    with use_context(executor.context(user_id="customer-7")) as ctx:
        result = agent.invoke({"messages": ["Refund order B2."]}, config)
print(result["messages"][-1].text, [entry.kind for entry in executor.ledger.entries(ctx.run_id)])
