import sys

import pytest
from ag2 import Agent
from ag2.config import OpenAIConfig
from ag2.events import ModelReasoning, ModelRequest, ModelResponse, TextInput
from openai import BadRequestError

import agent_adapter as aa
from agent_adapter import context
from agent_adapter.integrations.ag2 import ag2_compress_policy, ag2_meter, ag2_tools
from agent_adapter.testing import Call, Failure, Reply, ScriptedServer


@pytest.fixture
def server():
    with ScriptedServer() as server:
        yield server
    assert [request.refusal for request in server.requests if request.refusal] == []


@pytest.fixture
def config(server):
    closing = {"connection": "close"}
    return OpenAIConfig(
        "gpt-4o-mini",
        api_key="k",
        base_url=server.openai_url,
        streaming=True,
        default_headers=closing,
    )


@pytest.fixture
def tools():
    def read(ctx: aa.ToolContext) -> str:
        """Read a long page."""
        return f"{ctx.extras['ag2'].variables['word']}/{ctx.call_id} " * 300

    registry = aa.Registry()
    registry.wrap(read)
    return ag2_tools(registry)


async def test_a_tool_sees_the_context_beside_ag2s_own(server, config, tools):
    def own() -> str:
        return "theirs"

    server.play([[Call("read", id="c1"), Call("own")], "Done."])
    await Agent("a", config=config, tools=[*tools, own]).ask("Go", variables={"word": "hi"})
    assert [r.content[:6] for r in server.requests[-1].tool_results] == ["hi/c1 ", "theirs"]


async def test_a_stream_and_a_failure_are_billed(server, config):
    usage = aa.Usage(input_tokens=200, cached_input_tokens=800, output_tokens=9)
    server.play([Reply("In pieces.", usage=usage), Failure(400)])
    executor = aa.Executor(aa.Registry(), ledger=aa.Ledger())
    agent = Agent("a", config=config, middleware=[ag2_meter(executor)])
    await agent.ask("Go")
    with pytest.raises(BadRequestError):
        await agent.ask("Again")
    paid, failed = executor.ledger.entries()
    assert (paid.input_tokens, paid.cached_input_tokens) == (200, 800)
    assert (failed.model, failed.ok) == ("gpt-4o-mini", False)


async def test_the_history_is_compressed_and_the_stream_keeps_it(server, config, tools):
    server.play([Call("read"), Call("read"), "Done."])
    steps = [context.ShrinkToolResults(older_than_turns=0, bigger_than_tokens=30)]
    policy = ag2_compress_policy(context.CompressionPolicy(shrink_to_tokens=50, steps=steps))
    agent = Agent("a", config=config, tools=tools, assembly=[policy])
    reply = await agent.ask("Go", variables={"word": "hi"})
    assert len(server.requests[-1].tool_results[0].content) < 500
    history = context.convert(list(await reply.history.get_events()), to="messages")
    assert [m.role for m in history] == ["user", *["assistant", "tool"] * 2, "assistant"]
    assert len(history[2].content) > 1000


async def test_a_silent_event_stays_or_goes_with_the_next_message():
    events = []
    for turn in "abc":
        events += [ModelRequest([TextInput(turn * 99)]), ModelReasoning(turn), ModelResponse()]
    steps = [context.RemoveOldMessages(keep_first=0, keep_last=2)]
    policy = context.CompressionPolicy(shrink_to_tokens=1, steps=steps)
    _, kept = await ag2_compress_policy(policy, pinned=[3]).apply([], events, None)
    assert kept == [events[3], *events[6:]]


def test_compression_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "agent_adapter.context", None)
    with pytest.raises(aa.MissingDependency, match=r"\[context\]"):
        ag2_compress_policy(None)
