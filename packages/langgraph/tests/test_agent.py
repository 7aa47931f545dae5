import asyncio
import sys

import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command, interrupt

from agent_adapter import Executor, Ledger, MissingDependency, Registry, RunLimits, govern
from agent_adapter.context import CompressionPolicy, RemoveOldMessages
from agent_adapter.integrations.langchain import structured_tools
from agent_adapter.integrations.langgraph import (
    LangGraphApproval,
    langgraph_compressor,
    langgraph_meter,
    tool_node,
)
from agent_adapter.testing import Call, ScriptedServer

POLICY = CompressionPolicy(shrink_to_tokens=1, steps=[RemoveOldMessages(keep_last=2)])


@pytest.mark.parametrize("is_async", [False, True])
def test_a_compressed_loop_keeps_its_state_and_is_one_run(is_async, registry):
    executor, compressor = Executor(registry, ledger=Ledger()), langgraph_compressor(POLICY)
    tools = tool_node(registry, executor=executor)
    with ScriptedServer([*[Call("mail")] * 4, "Done."]) as server:
        meters = [langgraph_meter(executor)]
        model = ChatOpenAI(
            model="gpt-4o-mini", base_url=server.openai_url, api_key="none", callbacks=meters
        ).bind_tools(tools.tools)

        def think(state):
            history = state["messages"]
            shorter = asyncio.run(compressor(history)) if is_async else compressor.sync(history)
            return {"messages": [model.invoke(shorter)]}

        graph = StateGraph(MessagesState).add_node(think).add_node(tools)
        graph.add_edge(START, "think").add_edge("tools", "think")
        graph.add_conditional_edges("think", tools_condition)
        messages = graph.compile().invoke({"messages": ["Mail them."]})["messages"]
    assert len(messages) == 10 and len(server.requests[-1].messages) < 6
    entries = executor.ledger.entries()
    assert len(entries) == 9 and len({entry.run_id for entry in entries}) == 1


def test_the_port_pauses_langchains_agent(registry, effects):
    port, thread = LangGraphApproval(), {"configurable": {"thread_id": "1"}}
    tools = structured_tools(registry, executor=Executor(registry, approval=port))
    calls = [Call("pay", {"amount": 1}), Call("pay", {"amount": 2}), Call("mail")]
    with ScriptedServer([calls, "Done."]) as server:
        model = ChatOpenAI(model="gpt-4o-mini", base_url=server.openai_url, api_key="none")
        agent = create_agent(model, tools, checkpointer=InMemorySaver())
        answers = {}
        for pause in agent.invoke({"messages": ["Go."]}, thread)["__interrupt__"]:
            answers |= port.answer(pause, pause.value["arguments"]["amount"] == 2)
        assert agent.invoke(Command(resume=answers), thread)["messages"][-1].text == "Done."
    assert effects == ["mail", 2]


def test_a_call_with_cut_off_json_is_answered_and_not_run(registry, effects):
    broken = {"name": "pay", "args": '{"amount": 1', "id": "c1", "error": None}
    [message] = tool_node(registry).invoke([AIMessage("", invalid_tool_calls=[broken])])
    assert (message.tool_call_id, message.status, effects) == ("c1", "error", [])


def test_without_context_the_compressor_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "agent_adapter.context", None)
    with pytest.raises(MissingDependency, match=r"\.\[context\]"):
        langgraph_compressor(POLICY)


@pytest.mark.parametrize("way", ["exported", "governed"])
def test_an_approved_call_that_interrupts_finishes_once(way):
    booked = []

    def book(flight: str) -> str:
        """Book a flight."""
        booked.append(interrupt("Which seat?"))
        return "booked"

    (registry := Registry()).wrap(book, confirm=True)
    approval, limits = LangGraphApproval(), RunLimits(max_calls=1)
    executor = Executor(registry, approval=approval, limits=limits)
    tools = tool_node(registry, executor=executor)
    if way == "governed":
        tools = govern(ToolNode([book]), executor, traits={"book": {"confirm": True}})
    graph = StateGraph(MessagesState).add_node("tools", tools).add_edge(START, "tools")
    graph, thread = graph.compile(InMemorySaver()), {"configurable": {"thread_id": "t1"}}
    reply = AIMessage("", tool_calls=[{"name": "book", "args": {"flight": "F1"}, "id": "c1"}])
    (pause,) = graph.invoke({"messages": ["Book.", reply]}, thread)["__interrupt__"]
    (pause,) = graph.invoke(Command(resume=approval.answer(pause, True)), thread)["__interrupt__"]
    state = graph.invoke(Command(resume={pause.id: "12A"}), thread)
    assert (booked, state["messages"][-1].content) == (["12A"], "booked")
    assert executor.in_doubt_sync() == []
