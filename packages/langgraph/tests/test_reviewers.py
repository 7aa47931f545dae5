"""Requests that take several answers. LangGraph replays each of them whenever a task starts."""

import pytest
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, interrupt

import agent_adapter as aa
from agent_adapter.errors import PolicyDenied
from agent_adapter.integrations.langchain import structured_tools
from agent_adapter.integrations.langgraph import LangGraphApproval, tool_node

THREAD = {"configurable": {"thread_id": "1"}}


class Cap(aa.Hook):
    async def before_tool(self, inv):
        if inv.arguments["amount"] > 100:
            raise PolicyDenied("over the cap")


class Desk:
    def __init__(self, way, function, **traits):
        self.port, registry = LangGraphApproval(), aa.Registry()
        registry.wrap(function, **traits)
        self.executor = executor = aa.Executor(registry, approval=self.port, hooks=[Cap()])
        if way == "governed":
            node = ToolNode(aa.govern([tool(function)], executor, traits={"pay": traits}))
        elif way == "exported":
            node = ToolNode(structured_tools(registry, executor=executor))
        else:
            node = tool_node(registry, executor=executor)
        graph = StateGraph(MessagesState).add_node("tools", node).add_edge(START, "tools")
        self.graph = graph.compile(InMemorySaver())
        call = {"name": "pay", "args": {"amount": 5}, "id": "c1"}
        self.go({"messages": ["Go.", AIMessage("", tool_calls=[call])]})

    def go(self, value):
        self.result = self.graph.invoke(value, THREAD)

    @property
    def pause(self):
        (pause,) = self.result["__interrupt__"]
        return pause

    @property
    def told(self):
        return self.result["messages"][-1].content

    def approve(self, by="", amount=None, **more):
        edit = amount and {"amount": amount}
        decision = aa.Decision(approved=True, decided_by=by, edited_args=edit, **more)
        self.go(Command(resume=self.port.answer(self.pause, decision)))


@pytest.fixture(params=["node", "exported", "governed"])
def way(request):
    return request.param


@pytest.fixture
def pay(effects):
    def pay(amount: int) -> str:
        """Pay."""
        effects.append(amount)
        return f"paid {amount}"

    return pay


def test_a_refused_edit_pauses_the_graph_again(way, pay, effects):
    desk = Desk(way, pay, confirm=True)
    for amount in (500, 600):
        desk.approve(amount=amount)
        asked = desk.pause.value
        assert asked["arguments"] == {"amount": 5} and "over the cap" in asked["hint"]
    assert effects == []
    desk.approve(amount=7)
    assert effects == [7] and "paid 7" in desk.told


def test_a_tools_own_interrupt_gets_its_value_after_a_refused_edit(way):
    def pay(amount: int) -> str:
        """Pay."""
        return f"paid {amount} by {interrupt('How?')}"

    desk = Desk(way, pay, confirm=True)
    desk.approve(amount=500)
    desk.approve()
    assert desk.pause.value == "How?"
    desk.go(Command(resume="card"))
    assert desk.told == "paid 5 by card"


def test_an_approval_from_before_an_edit_is_no_vote_for_it(way, pay, effects):
    desk = Desk(way, pay, approvers={"count": 2})
    desk.approve("ann")
    desk.approve("bob", amount=90)
    desk.approve("bob")
    assert effects == [] and desk.pause.value["arguments"] == {"amount": 90}
    desk.approve("ann")
    assert effects == [90]


def test_an_outsiders_answer_leaves_the_graph_paused(way, pay, effects):
    desk = Desk(way, pay, approvers={"users": ["ann"]})
    desk.approve("eve")
    assert effects == [] and "cannot approve" in desk.pause.value["note"]
    desk.approve("ann")
    assert effects == [5]


@pytest.mark.parametrize("way", ["node", "exported"])
def test_a_question_pauses_until_an_answer_fits(way, effects):
    async def pay(amount: int, ctx: aa.ToolContext) -> str:
        """Pay."""
        effects.append((await ctx.ask("Tip?", int), await ctx.ask("Card?", str)))
        return "paid"

    desk = Desk(way, pay, asks=True, confirm=True)
    desk.approve()
    assert desk.pause.value["question"] == {"text": "Tip?", "answer_schema": {"type": "integer"}}
    desk.approve(answer="lots")
    assert "does not fit" in desk.pause.value["note"]
    desk.approve(answer=2)
    desk.approve(answer="visa")
    assert effects == [(2, "visa")] and desk.told == "paid"
