from contextlib import contextmanager

from langchain.agents import create_agent
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI

from agent_adapter.testing import Call, ScriptedServer


@tool
def refund(amount: int) -> str:
    """Refund an amount to the customer."""
    print("The shop pays", amount)
    return f"refunded {amount}"


@contextmanager
def shop_agent(amount):
    """A LangChain agent whose stand-in model asks for a refund of `amount`."""
    with ScriptedServer([Call("refund", {"amount": amount}), "Goodbye."]) as server:
        model = ChatOpenAI(model="gpt-4o-mini", base_url=server.openai_url, api_key="none")
        yield create_agent(model, [refund])


def chat(agent):
    for message in agent.invoke({"messages": ["I want my money back."]})["messages"]:
        if message.type == "tool":
            print("The model reads:", message.content)


if __name__ == "__main__":
    with shop_agent(5000) as agent:
        chat(agent)
