from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import tools_condition
from langgraph.types import Command

import agent_adapter as aa
from agent_adapter.integrations.langgraph import LangGraphApproval, langgraph_meter
from agent_adapter.runtime import use_context
from agent_adapter.testing import Call, ScriptedServer


@aa.tool(confirm=True)
def refund(order_id: str) -> str:
    """Refund an order."""
    print("refunding", order_id)
    return "refunded"


approval = LangGraphApproval()
executor = aa.Executor(approval=approval, ledger=aa.Ledger(), hooks=[aa.BudgetHook(0.50)])
tools = aa.attach("langgraph", executor=executor)

with ScriptedServer([Call("refund", {"order_id": "B2"}), "Done."]) as server:
    chat = ChatOpenAI(model="gpt-4o-mini", base_url=server.openai_url, api_key="none")
    model = chat.bind_tools(tools.tools)
    builder = StateGraph(MessagesState)
    builder.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
    builder.add_node("tools", tools)
    builder.add_edge(START, "model").add_edge("tools", "model")
    builder.add_conditional_edges("model", tools_condition)
    graph = builder.compile(InMemorySaver())

    config = {"configurable": {"thread_id": "chat-1"}, "callbacks": [langgraph_meter(executor)]}
    with use_context(executor.context(user_id="customer-7")) as ctx:
        result = graph.invoke({"messages": ["Refund order B2."]}, config)
        while pauses := result.get("__interrupt__"):
            answers = {}
            for pause in pauses:
                answers |= approval.answer(pause, pause.value["arguments"]["order_id"] == "B2")
            result = graph.invoke(Command(resume=answers), config)
print(result["messages"][-1].text, [entry.kind for entry in executor.ledger.entries(ctx.run_id)])
