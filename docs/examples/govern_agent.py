from langchain.agents import create_agent
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI

import agent_adapter as aa
from agent_adapter.policy import load_policy
from agent_adapter.testing import Call, ScriptedServer


@tool
def refund(amount: int) -> str:
    """Refund an amount."""
    return f"refunded {amount}"


policy = load_policy({"rules": [{"tools": "refund", "when": "amount > 100", "allow": False}]})
script = [Call("refund", {"amount": 500}), Call("refund", {"amount": 20}), "Done."]

with ScriptedServer(script) as server:  # stands in for a hosted model
    model = ChatOpenAI(model="gpt-4o-mini", base_url=server.openai_url, api_key="none")
    agent = aa.govern(create_agent(model, [refund]), policy=policy, state="state.db")
    for message in agent.invoke({"messages": ["Refund me."]})["messages"]:
        if message.type == "tool":
            print(message.status, message.content)
