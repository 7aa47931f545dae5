import sys

import pytest
from openai import AsyncOpenAI
from pydantic_ai import (
    Agent,
    DeferredToolRequests,
    ModelHTTPError,
    ModelResponse,
    ModelRetry,
    RunContext,
    TextPart,
    Tool,
    ToolCallPart,
)
from pydantic_ai import messages as m
from pydantic_ai.capabilities import ProcessHistory
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

import agent_adapter as aa
from agent_adapter import context
from agent_adapter.integrations.pydantic_ai import (
    pydantic_ai_history_processor,
    pydantic_ai_meter,
    pydantic_ai_tools,
    resolve_deferred,
)
from agent_adapter.testing import Call, Failure, Reply, ScriptedServer


@pytest.fixture
def server():
    with ScriptedServer() as server:
        yield server


@pytest.fixture
async def model(server):
    async with AsyncOpenAI(base_url=server.openai_url, api_key="none") as client:
        yield OpenAIChatModel("gpt-4o-mini", provider=OpenAIProvider(openai_client=client))


@pytest.fixture
def tools():
    def read(ctx: aa.ToolContext) -> str:
        """Read a long page."""
        return f"{ctx.extras['pydantic_ai'].deps} " * 500

    registry = aa.Registry()
    registry.wrap(read)
    registry.wrap(read, name="refund", confirm=True)
    return pydantic_ai_tools(registry)


async def test_pydantic_ais_own_requests_are_left_to_the_host(server, model, tools):
    server.play([[Call("refund", id="ours"), Call("wipe", id="theirs")], "Done."])
    wipe = Tool(lambda: "wiped", name="wipe", requires_approval=True)
    agent = Agent(model, tools=[*tools, wipe], output_type=[str, DeferredToolRequests])
    paused = await agent.run("Go")
    answers = await resolve_deferred(paused.output, aa.CallbackApproval(lambda request: True))
    assert answers.approvals == {"ours": True}
    answers.approvals["theirs"] = True
    await agent.run(message_history=paused.all_messages(), deferred_tool_results=answers, deps="hi")
    assert {r.content[:5] for r in server.requests[-1].tool_results} == {"hi hi", "wiped"}


async def test_a_stream_and_a_failure_are_billed(server, model):
    usage = aa.Usage(input_tokens=200, cached_input_tokens=800, output_tokens=9)
    server.play([Reply("A reply in several pieces.", usage=usage), Failure(400)])
    executor = aa.Executor(aa.Registry(), ledger=aa.Ledger())
    agent = Agent(model, capabilities=[pydantic_ai_meter(executor)])
    async with agent.run_stream("Go") as run:
        await run.get_output()
    with pytest.raises(ModelHTTPError):
        await agent.run("Again")
    paid, failed = executor.ledger.entries()
    assert (paid.input_tokens, paid.cached_input_tokens, failed.ok) == (200, 800, False)


async def test_the_history_is_compressed_before_each_call(server, model, tools):
    server.play([Call("read"), Call("read"), "Done."])
    steps = [context.ShrinkToolResults(older_than_turns=0, bigger_than_tokens=30)]
    policy = context.CompressionPolicy(shrink_to_tokens=50, steps=steps)
    compress = ProcessHistory(pydantic_ai_history_processor(policy))
    agent = Agent(model, instructions="Be brief.", tools=tools, capabilities=[compress])
    result = await agent.run("Go")
    last = server.requests[-1]
    assert last.messages[0].content == "Be brief." and len(last.tool_results[0].content) < 500
    assert len(context.convert(result.all_messages(), to="messages")[2].content) < 500


def test_an_edit_drops_only_anthropics_later_thinking():
    thoughts = [m.ThinkingPart("Hm.", provider_name=name) for name in ("anthropic", "openai")]
    history = [
        m.ModelRequest.user_text_prompt("Hello"),
        m.ModelResponse([m.TextPart("word " * 500)]),
        m.ModelRequest.user_text_prompt("Shorter"),
        m.ModelResponse([*thoughts, m.TextPart("Short.")]),
        m.ModelRequest.user_text_prompt("Last"),
    ]
    steps = [context.CutLongMessages(max_tokens_per_message=50)]
    policy = context.CompressionPolicy(shrink_to_tokens=1, steps=steps)
    assert context.compress_for_sync(history, policy)[0][3].parts == history[3].parts[1:]


def test_a_providers_compaction_is_never_removed():
    turn = [m.ModelRequest.user_text_prompt("Hello"), m.ModelResponse([m.TextPart("Hi.")])]
    history = [
        *turn,
        turn[0],
        compacted := m.ModelResponse([m.CompactionPart("So far")]),
        *turn * 2,
    ]
    steps = [context.RemoveOldMessages(keep_first=0, keep_last=1)]
    policy = context.CompressionPolicy(shrink_to_tokens=1, steps=steps)
    result, _ = context.compress_for_sync(history, policy)
    assert compacted in result and len(result) < len(history)


def test_compression_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "agent_adapter.context", None)
    with pytest.raises(aa.MissingDependency, match=r"\[context\]"):
        pydantic_ai_history_processor(None)


async def test_a_function_of_its_own_keeps_its_context_and_its_retry():
    def find(run: RunContext[str], order: str) -> str:
        """Find an order."""
        raise ModelRetry(f"the orders of {run.deps} start with W")

    (registry := aa.Registry()).wrap(find)
    told = []

    def model(messages, info):
        told.append(messages[-1].parts[-1].content)
        call = ToolCallPart("find", {"order": "1"})
        return ModelResponse([TextPart("Done.") if len(told) > 1 else call])

    tools = pydantic_ai_tools(registry, executor=aa.Executor(registry))
    await Agent(FunctionModel(model), tools=tools).run("Go", deps="ann")
    assert "the orders of ann start with W" in str(told[-1])
