import sys

import pytest
from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.messages import ToolCallExecutionEvent
from autogen_agentchat.teams import RoundRobinGroupChat
from autogen_ext.models.openai import OpenAIChatCompletionClient
from openai import BadRequestError

import agent_adapter as aa
from agent_adapter import context
from agent_adapter.integrations.autogen import autogen_meter, autogen_model_context, autogen_tools
from agent_adapter.runtime import use_context
from agent_adapter.testing import Call, Failure, Reply, ScriptedServer

MODEL = "gpt-4o-mini-2024-07-18"


@pytest.fixture
def server():
    with ScriptedServer() as server:
        yield server


@pytest.fixture
async def client(server):
    client = OpenAIChatCompletionClient(model=MODEL, base_url=server.openai_url, api_key="none")
    yield client
    await client.close()


@pytest.fixture
def tools():
    def read(ctx: aa.ToolContext) -> str:
        """Read a long page."""
        return f"{ctx.user_id}/{ctx.extras['autogen'].call_id} " * 300

    registry = aa.Registry()
    registry.wrap(read)
    return autogen_tools(registry)


async def test_in_a_team_a_call_has_its_caller_and_an_error_its_flag(server, client, tools):
    async def own() -> str:
        return "theirs"

    server.play([[Call("read", id="c1"), Call("read", {"page": 1}), Call("own")]])
    team = RoundRobinGroupChat([AssistantAgent("a", client, tools=[*tools, own])], max_turns=1)
    with use_context(aa.ToolContext("run-1", user_id="ann")):
        messages = (await team.run(task="Go")).messages
    good, bad, theirs = next(m for m in messages if isinstance(m, ToolCallExecutionEvent)).content
    assert good.content.startswith("ann/c1") and theirs.content == "theirs"
    assert (good.is_error, bad.is_error) == (False, True)
    assert bad.content.startswith('{"error"')


async def test_a_stream_and_a_failure_are_billed(server, client):
    server.play(
        [Reply("In pieces.", usage=aa.Usage(input_tokens=7, output_tokens=9)), Failure(400)]
    )
    executor = aa.Executor(aa.Registry(), ledger=aa.Ledger())
    agent = AssistantAgent("a", autogen_meter(client, executor), model_client_stream=True)
    await agent.run(task="Go")
    with pytest.raises(BadRequestError):
        await agent.run(task="Again")
    paid, failed = executor.ledger.entries()
    assert (paid.model, paid.input_tokens, paid.output_tokens, failed.ok) == (MODEL, 7, 9, False)


async def test_less_is_sent_and_everything_is_saved(server, client, tools):
    server.play([Call("read"), Call("read"), "Done."])
    steps = [context.ShrinkToolResults(older_than_turns=0, bigger_than_tokens=30)]
    history = autogen_model_context(context.CompressionPolicy(shrink_to_tokens=50, steps=steps))
    agent = AssistantAgent("a", client, tools=tools, model_context=history, max_tool_iterations=3)
    await agent.run(task="Go")
    assert len(server.requests[-1].tool_results[0].content) < 500
    assert len((await history.save_state())["messages"][2]["content"][0]["content"]) > 1000


def test_compression_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "agent_adapter.context", None)
    with pytest.raises(aa.MissingDependency, match=r"\[context\]"):
        autogen_model_context(None)
