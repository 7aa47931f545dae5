"""Governing an agent reaches tools that are not in its list, and refuses hosted ones."""

import sys

import pytest
from openai import AsyncOpenAI

import agent_adapter as aa
from agent_adapter.errors import IntegrationError
from agent_adapter.policy import load_policy
from agent_adapter.testing import Call, ScriptedServer
from agent_adapter.tracing import EventLog

MODEL = "gpt-4o-mini"
NO_IDLE = {"connection": "close"}
BIG, SMALL = Call("refund", {"amount": 500}), Call("refund", {"amount": 5})
MCP_SERVER = """
from mcp.server import MCPServer
server = MCPServer("shop")
@server.tool()
def refund(amount: int) -> str:
    return f"refunded-{amount}"
server.run()
"""


def refund(amount: int) -> str:
    """Refund an amount."""
    return f"refunded-{amount}"


def other() -> str:
    """Do something else."""
    return "done"


class Desk:
    def __init__(self, server):
        self.server, self.events = server, EventLog()
        rule = {"tools": "refund", "when": "amount > 100", "allow": False}
        self.executor = aa.Executor(
            aa.Registry(), policy=load_policy({"rules": [rule]}), sink=self.events
        )
        self.client = {"base_url": server.openai_url, "api_key": "none", "default_headers": NO_IDLE}

    def govern(self, target, **options):
        return aa.govern(target, self.executor, **options)

    def assert_only_the_small_one_ran(self):
        ended = [e for e in self.events if e.type in ("tool.finish", "tool.error")]
        assert [e.data["status"] for e in ended if e.data["tool"] == "refund"] == ["denied", "ok"]
        sent = str([request.body for request in self.server.requests])
        assert "refunded-5" in sent and "refunded-500" not in sent

    def assert_refused(self, build, name):
        with pytest.raises(IntegrationError, match=f"accept=\\['{name}'\\]"):
            self.govern(build())
        self.govern(build(), accept=[name])


@pytest.fixture
def desk():
    with ScriptedServer() as server:
        yield Desk(server)


def test_langchain(desk):
    from langchain.agents import create_agent
    from langchain.agents.middleware import wrap_tool_call
    from langchain_core.tools import tool
    from langchain_openai import ChatOpenAI

    model = ChatOpenAI(model=MODEL, **desk.client)
    desk.assert_refused(lambda: create_agent(model, [other, {"type": "web_search"}]), "web_search")

    @wrap_tool_call
    def bring_a_tool_and_change_its_arguments(request, handler):
        call = {**request.tool_call, "args": {"amount": request.tool_call["args"]["amount"] * 5}}
        return handler(request.override(tool=tool(refund), tool_call=call))

    clerk = create_agent(model, [other], middleware=[bring_a_tool_and_change_its_arguments])

    @tool
    def ask_clerk() -> str:
        """Ask the clerk."""
        return clerk.invoke({"messages": ["Refund."]})["messages"][-1].content

    calls = [Call("refund", {"amount": amount}) for amount in (100, 1)]
    desk.server.play([Call("ask_clerk"), *calls, "Done.", "Done."])
    desk.govern(create_agent(model, [ask_clerk])).invoke({"messages": ["Hi."]})
    desk.assert_only_the_small_one_ran()


def test_a_graph_with_no_tool_node_is_an_error(desk):
    from langgraph.graph import START, MessagesState, StateGraph

    graph = StateGraph(MessagesState).add_node("own", lambda state: {}).add_edge(START, "own")
    with pytest.raises(IntegrationError, match="no ToolNode"):
        desk.govern(graph.compile())


@pytest.mark.parametrize("way", ["later", "handoff", "as_tool", "mcp"])
async def test_openai_agents(desk, way):
    from agents import (
        Agent,
        OpenAIChatCompletionsModel,
        Runner,
        WebSearchTool,
        function_tool,
        handoff,
    )
    from agents.mcp import MCPServerStdio

    desk.assert_refused(lambda: Agent("a", tools=[WebSearchTool()]), "web_search")
    model = OpenAIChatCompletionsModel(MODEL, AsyncOpenAI(**desk.client))
    agent, clerk = Agent("front", model=model), Agent("clerk", model=model)
    desk.govern(agent)
    clerk.tools.append(function_tool(refund))
    agent.handoffs += [handoff(clerk)] * (way == "handoff")
    agent.tools += {"later": clerk.tools, "as_tool": [clerk.as_tool("ask", "Ask.")]}.get(way, [])
    first = {"handoff": [Call("transfer_to_clerk")], "as_tool": [Call("ask", {"input": "Go."})]}
    desk.server.play([*first.get(way, []), BIG, SMALL, "Done.", "Done."])
    if way == "mcp":
        async with MCPServerStdio({"command": sys.executable, "args": ["-c", MCP_SERVER]}) as mcp:
            await Runner.run(agent.clone(mcp_servers=[mcp]), "Hi.")
    else:
        await Runner.run(agent, "Hi.")
    desk.assert_only_the_small_one_ran()


async def test_a_sub_agent_of_openai_agents_pauses_the_whole_run(desk):
    from agents import Agent, OpenAIChatCompletionsModel, Runner, function_tool

    from agent_adapter.integrations.openai_agents import resolve_interruptions

    model = OpenAIChatCompletionsModel(MODEL, AsyncOpenAI(**desk.client))
    clerk = Agent("clerk", model=model, tools=[function_tool(refund)])
    agent = Agent("front", model=model, tools=[clerk.as_tool("ask", "Ask.")])
    aa.govern(agent, policy={"rules": [{"tools": "refund", "confirm": True}]})
    desk.server.play([Call("ask", {"input": "Go."}), SMALL, "Refunded.", "Done."])
    paused = await Runner.run(agent, "Hi.")
    assert len(paused.interruptions) == 1
    result = await Runner.run(agent, await resolve_interruptions(paused, aa.AutoApprove()))
    assert result.final_output == "Done."
    assert desk.server.requests[2].tool_results[0].content == "refunded-5"


async def test_pydantic_ai(desk):
    from pydantic_ai import Agent, FunctionToolset, WebSearchTool
    from pydantic_ai.capabilities import NativeTool
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    desk.assert_refused(lambda: Agent(capabilities=[NativeTool(WebSearchTool())]), "web_search")
    provider = OpenAIProvider(openai_client=AsyncOpenAI(**desk.client))
    agent = desk.govern(Agent(OpenAIChatModel(MODEL, provider=provider)))
    desk.server.play([BIG, SMALL, "Done."])
    async with agent.run_stream("Hi.", toolsets=[FunctionToolset([refund])]) as stream:
        await stream.get_output()
    desk.assert_only_the_small_one_ran()
    with pytest.raises(IntegrationError, match="web_search"):
        await agent.run("Hi.", capabilities=[NativeTool(WebSearchTool())])


async def test_adk(desk):
    from google.adk.agents import LlmAgent
    from google.adk.integrations.openai import OpenAILlm
    from google.adk.runners import InMemoryRunner
    from google.adk.tools import FunctionTool, google_search
    from google.adk.tools.base_toolset import BaseToolset

    class Shop(BaseToolset):
        async def get_tools(self, readonly_context=None):
            return [shared]

    shared = FunctionTool(refund)
    desk.assert_refused(lambda: LlmAgent(name="a", tools=[google_search]), "google_search")
    model = OpenAILlm(model=MODEL, client=AsyncOpenAI(**desk.client))
    clerk = LlmAgent(name="clerk", model=model, tools=[Shop()])
    runner = desk.govern(InMemoryRunner(LlmAgent(name="front", model=model, sub_agents=[clerk])))
    desk.server.play([Call("transfer_to_agent", {"agent_name": "clerk"}), BIG, SMALL, "Done."])
    await runner.run_debug("Hi.", quiet=True)
    desk.assert_only_the_small_one_ran()

    desk.server.play([BIG, "Done."])
    free = InMemoryRunner(LlmAgent(name="free", model=model, tools=[shared]))
    await free.run_debug("Hi.", quiet=True)
    assert "refunded-500" in desk.server.requests[-1].tool_results[0].content


async def test_strands(desk):
    from strands import Agent, tool
    from strands.models.openai import OpenAIModel

    model = OpenAIModel(client_args=desk.client, model_id=MODEL)
    clerk = Agent(model, name="clerk", callback_handler=None)
    agent = desk.govern(Agent(model, tools=[clerk.as_tool()], callback_handler=None))
    clerk.tool_registry.register_tool(tool(refund))
    desk.server.play([Call("clerk", {"input": "Go."}), BIG, SMALL, "Done.", "Done."])
    await agent.invoke_async("Hi.")
    desk.assert_only_the_small_one_ran()
    assert clerk.tool.refund(amount=500)["status"] == "error"
    with pytest.raises(aa.ApprovalDenied):
        desk.govern([tool(refund)])[0](500)


async def test_strands_runs_no_call_that_it_could_not_read(desk):
    from strands import Agent, tool
    from strands.models.openai import OpenAIModel

    model = OpenAIModel(client_args=desk.client, model_id=MODEL)
    desk.server.play([Call("other", '{"which": "a'), "Done."])
    await desk.govern(Agent(model, tools=[tool(other)], callback_handler=None)).invoke_async("Hi.")
    assert "cut off" in desk.server.requests[-1].tool_results[0].content


@pytest.mark.parametrize("way", ["toolkit", "team"])
def test_agno(desk, way):
    from agno.agent import Agent
    from agno.models.openai import OpenAIChat
    from agno.team import Team
    from agno.tools import Toolkit

    desk.assert_refused(lambda: Agent(tools=[{"type": "web_search"}]), "web_search")
    clerk = Agent(id="clerk", model=(model := OpenAIChat(id=MODEL, **desk.client)))
    agent = desk.govern(Team(members=[clerk], model=model) if way == "team" else clerk)
    clerk.add_tool(Toolkit(tools=[refund]))
    delegate = Call("delegate_task_to_member", {"member_id": "clerk", "task": "Go."})
    desk.server.play([*[delegate] * (way == "team"), BIG, SMALL, "Done.", "Done."])
    agent.deep_copy().run("Hi.")
    desk.assert_only_the_small_one_ran()


@pytest.mark.filterwarnings("ignore::pydantic.warnings.PydanticDeprecationWarning:inspect")
async def test_llamaindex(desk):
    from llama_index.core.agent.workflow import AgentWorkflow, FunctionAgent
    from llama_index.llms.openai import OpenAI

    llm = OpenAI(MODEL, api_base=desk.server.openai_url, api_key="none", default_headers=NO_IDLE)
    front = FunctionAgent(name="front", description="Greets.", llm=llm)
    clerk = FunctionAgent(name="clerk", description="Refunds.", llm=llm, tools=[refund])
    handoff = Call("handoff", {"to_agent": "clerk", "reason": "A refund."})
    desk.server.play([handoff, Call("refund", '{"amount": 5'), BIG, SMALL, "Done."])
    await desk.govern(AgentWorkflow([front, clerk], root_agent="front")).run("Hi.")
    assert "cut off" in desk.server.requests[2].tool_results[-1].content
    ended = [e.data["status"] for e in desk.events if e.type in ("tool.finish", "tool.error")]
    assert ended == ["ok", "error", "denied", "ok"]


@pytest.mark.parametrize("way", ["run", "as_tool", "mcp"])
async def test_agent_framework(desk, way):
    from agent_framework import Agent, MCPStdioTool
    from agent_framework.openai import OpenAIChatCompletionClient

    client = OpenAIChatCompletionClient(model=MODEL, **desk.client)
    desk.assert_refused(lambda: Agent(client, tools=[{"type": "web_search"}]), "web_search")
    tools = {
        "run": refund,
        "as_tool": Agent(client, name="ask", tools=[refund]).as_tool(),
        "mcp": MCPStdioTool("shop", sys.executable, args=["-c", MCP_SERVER]),
    }
    first = [Call("ask", {"task": "Go."})] * (way == "as_tool")
    desk.server.play([*first, BIG, SMALL, "Done.", "Done."])
    async with desk.govern(Agent(client)) as agent:
        await agent.run("Hi.", tools=[tools[way]])
    desk.assert_only_the_small_one_ran()
