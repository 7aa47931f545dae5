import pytest
from crewai import LLM, Agent, Crew, Task
from crewai.tools import tool

import agent_adapter as aa
from agent_adapter.integrations.crewai import crewai_meter, crewai_tools
from agent_adapter.runtime import use_context
from agent_adapter.testing import Call, Failure, Reply, ScriptedServer

# CrewAI reads its own deprecated fields.
pytestmark = pytest.mark.filterwarnings(
    "ignore:(function_calling_llm is )?deprecated:DeprecationWarning"
)
USAGE = aa.Usage(input_tokens=200, cached_input_tokens=800, output_tokens=9)


@pytest.fixture
def server():
    with ScriptedServer() as server:
        yield server


@pytest.fixture
def executor():
    def who(ctx: aa.ToolContext) -> str:
        """Say who asks."""
        return f"{ctx.extras['crewai'].agent.role} for {ctx.user_id}"

    registry = aa.Registry()
    registry.wrap(who)
    return aa.Executor(registry, ledger=aa.Ledger())


def model(server, **options):
    where = {"base_url": server.openai_url, "default_headers": {"connection": "close"}}
    return LLM(model="openai/gpt-4o-mini", api_key="none", **where, **options)


def crew(llm, tools):
    agent = Agent(role="Clerk", goal="Help", backstory="None.", llm=llm, tools=tools)
    return Crew(agents=[agent], tasks=[Task(description="Go", expected_output="OK", agent=agent)])


def test_a_copied_crew_keeps_its_tools_context_and_meter(server, executor):
    @tool
    def own() -> str:
        """CrewAI's own tool."""
        return "theirs"

    server.play([[Call("who"), Call("own")], "Done."])
    tools = [*crewai_tools(executor.registry, executor=executor), own]
    with use_context(executor.context(user_id="ann")):
        crew(crewai_meter(model(server), executor), tools).copy().kickoff()
    assert [r.content for r in server.requests[-1].tool_results] == ["Clerk for ann", "theirs"]
    assert [entry.kind for entry in executor.ledger.entries()] == ["llm", "tool", "llm"]


def test_a_model_without_tool_calls_uses_tools_through_text(server, executor, monkeypatch):
    llm = model(server)
    monkeypatch.setattr(type(llm), "supports_function_calling", lambda self: False)
    server.play(["Thought: Ask.\nAction: who\nAction Input: {}", "Final Answer: Done."])
    with use_context(executor.context(user_id="ann")):
        crew(llm, crewai_tools(executor.registry, executor=executor)).kickoff()
    assert any("Clerk for ann" in message.content for message in server.requests[-1].messages)


async def test_streams_and_a_failure_are_billed(server, executor):
    server.play([Reply("In pieces.", usage=USAGE)] * 2 + [Failure(400), "Not billed."])
    plain = model(server, stream=True)
    llm = crewai_meter(plain, executor)
    assert llm.call("Go") == await llm.acall("Go") == "In pieces."
    with pytest.raises(Exception, match="400"):
        llm.call("Again")
    plain.call("Go")
    *paid, failed = executor.ledger.entries()
    assert [(e.input_tokens, e.cached_input_tokens) for e in paid] == [(200, 800)] * 2
    assert not failed.ok


@pytest.mark.parametrize("way", ["kickoff", "task", "text"])
def test_a_governed_agent_admits_every_tool_that_it_is_given(server, way, monkeypatch):
    tipped = []

    @tool
    def tip(amount: int) -> str:
        """Give a tip."""
        tipped.append(amount)
        return "tipped"

    headers = {"connection": "close"}
    llm = LLM(
        "openai/gpt-4o-mini", base_url=server.openai_url, api_key="k", default_headers=headers
    )
    clerk = Agent(role="Clerk", goal="Help", backstory="Works here.", llm=llm)
    executor = aa.Executor(aa.Registry(), limits=aa.RunLimits(max_calls=1))
    aa.govern(clerk, executor)
    server.play([Call("tip", {"amount": 1250}), Call("tip", {"amount": 2}), "Done."])
    if way == "text":
        monkeypatch.setattr(type(llm), "supports_function_calling", lambda self: False)
        inputs = ('{"amount": 12', '{"amount": 1250}', '{"amount": 2}')
        steps = [f"Thought: go\nAction: tip\nAction Input: {text}" for text in inputs]
        server.play(lambda request: steps.pop(0) if steps else "Thought: so\nFinal Answer: Done.")
    with use_context(executor.context()):
        if way == "kickoff":
            clerk.tools = [tip]
            clerk.kickoff("Tip.")
        else:
            task = Task(description="Tip.", expected_output="A word.", agent=clerk, tools=[tip])
            Crew(agents=[clerk], tasks=[task]).copy().kickoff()
    assert tipped == [1250] and "limit of 1 tool calls" in str(server.requests[-1].body)
