import pytest
from camel.agents import ChatAgent
from camel.models import ModelFactory
from camel.models.stub_model import StubTokenCounter
from camel.types import ModelPlatformType

import agent_adapter as aa
from agent_adapter import context
from agent_adapter.integrations.camel import camel_meter, camel_tools, openai_tool_schema
from agent_adapter.runtime import use_context
from agent_adapter.testing import Call, Reply, ScriptedServer

USAGE = aa.Usage(input_tokens=200, cached_input_tokens=800, output_tokens=9)
DOT = aa.Image("R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7", "image/gif")


@pytest.fixture
def server():
    with ScriptedServer() as server:
        yield server
    assert [request.refusal for request in server.requests if request.refusal] == []


@pytest.fixture
def executor():
    def read(ctx: aa.ToolContext) -> str:
        """Read a long page."""
        return f"{ctx.user_id} " * 500

    registry = aa.Registry()
    registry.wrap(read)
    registry.wrap(lambda: DOT, name="picture", description="Give a picture.")
    return aa.Executor(registry, ledger=aa.Ledger())


def agent(server, executor, ctx=None, config=None, **options):
    model = ModelFactory.create(
        ModelPlatformType.OPENAI_COMPATIBLE_MODEL,
        "gpt-4o-mini",
        model_config_dict=config,
        url=server.openai_url,
        api_key="none",
        token_counter=StubTokenCounter(),
        default_headers={"connection": "close"},
    )
    tools = camel_tools(executor.registry, executor=executor, ctx=ctx)
    return ChatAgent("Be brief.", camel_meter(model, executor, ctx=ctx), tools=tools, **options)


async def test_a_clone_keeps_the_tools_and_the_context(server, executor):
    server.play([Call("read"), "Done."])
    with use_context(executor.context(user_id="ann")):
        await agent(server, executor).clone().astep("Go")
    assert server.requests[-1].tool_results[0].content.startswith("ann ")
    assert [entry.kind for entry in executor.ledger.entries()] == ["llm", "tool", "llm"]


@pytest.mark.parametrize("streams", [False, True])
def test_the_context_reaches_the_threads_of_a_sync_step(server, executor, streams):
    server.play([Call("read"), "Done."])
    with use_context(ctx := executor.context(user_id="ann")):
        assert (
            agent(
                server,
                executor,
                config={"stream": streams},
                step_timeout=60,
                stream_accumulate=True,
            )
            .step("Go")
            .msgs
        )
    assert server.requests[-1].tool_results[0].content.startswith("ann ")
    assert len(executor.ledger.entries(ctx.run_id)) == 3


def test_an_image_does_not_part_parallel_calls_from_their_results(server, executor):
    server.play([[Call("picture"), Call("read")], "Done."])
    agent(server, executor).step("Go")
    messages = server.requests[-1].messages
    assert [m.role for m in messages[2:]] == ["assistant", "tool", "tool"]
    assert messages[3].content == DOT.placeholder


async def test_streams_are_billed(server, executor):
    server.play([Reply("", [Call("read")], usage=USAGE), Reply("In pieces.", usage=USAGE)] * 2)
    config = {"stream": True, "stream_options": {"include_usage": True}}
    list(agent(server, executor, config=config, stream_accumulate=False).step("Go"))
    async for _ in await agent(server, executor, config=config, stream_accumulate=False).astep(
        "Go"
    ):
        pass
    billed = [entry for entry in executor.ledger.entries() if entry.kind == "llm"]
    assert [(e.input_tokens, e.cached_input_tokens) for e in billed] == [(200, 800)] * 4


def test_an_agent_goes_on_from_its_compressed_memory(server, executor):
    server.play([Call("read"), "Long.", "Done."])
    clerk = agent(server, executor, executor.context(user_id="ann"))
    clerk.step("Go")
    steps = [context.CutLongMessages(max_tokens_per_message=30)]
    policy = context.CompressionPolicy(shrink_to_tokens=1, steps=steps)
    records = [found.memory_record for found in clerk.memory.retrieve()]
    shorter, _ = context.compress_for_sync(records, policy)
    clerk.memory.clear()
    for record in shorter:
        clerk.update_memory(record.message, record.role_at_backend)
    clerk.step("More")
    messages = server.requests[-1].messages
    assert [m.role for m in messages] == [
        "system",
        "user",
        "assistant",
        "tool",
        "assistant",
        "user",
    ]
    assert len(messages[3].content) < 500


def test_strict_mode_is_optional():
    def find(order: str = "A") -> None:
        """Find an order."""

    spec = aa.Registry().wrap(find)
    strict, loose = (openai_tool_schema(spec, strict=s)["function"] for s in (True, False))
    assert strict["strict"] and strict["parameters"]["required"] == ["order"]
    assert not loose["strict"] and not loose["parameters"].get("required")
