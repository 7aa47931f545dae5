import asyncio

import pytest
from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.callbacks import CallbackManager
from llama_index.core.tools.calling import call_tool
from llama_index.core.workflow import Context
from llama_index.llms.openai import OpenAI
from openai import DefaultAsyncHttpxClient

from agent_adapter import Executor, Image, Ledger, Registry, ToolContext, Usage
from agent_adapter.context import convert
from agent_adapter.integrations.llamaindex import llamaindex_meter, llamaindex_tools
from agent_adapter.testing import Call, Reply, ScriptedServer

# Its workflow engine inspects every attribute of an agent, which is a pydantic model.
pytestmark = pytest.mark.filterwarnings(
    "ignore::pydantic.warnings.PydanticDeprecationWarning:inspect"
)
registry = Registry()


@registry.tool
def look(number: int, ctx: ToolContext) -> list:
    """Look."""
    return [
        f"{number} {isinstance(ctx.extras.get('llamaindex'), Context)}",
        Image(b"x", "image/png"),
    ]


def own() -> str:
    """Be LlamaIndex's."""
    return "own"


def test_a_streamed_chat_is_one_billed_run_with_its_own_tools_too():
    executor = Executor(registry, ledger=Ledger())
    usage = Usage(input_tokens=30, cached_input_tokens=70, output_tokens=5)

    async def converse(url):
        async with DefaultAsyncHttpxClient() as client:
            model = OpenAI(
                "gpt-4o-mini",
                api_base=url,
                api_key="none",
                async_http_client=client,
                additional_kwargs={"stream_options": {"include_usage": True}},
                callback_manager=CallbackManager([llamaindex_meter(executor)]),
            )
            agent = FunctionAgent(
                llm=model, tools=[*llamaindex_tools(registry, executor=executor), own]
            )
            workflow = Context(agent)
            await agent.run("Go.", ctx=workflow)
            return await (await workflow.store.get("memory")).aget_all()

    calls = [Call("look", {"number": 7}), Call("own")]
    with ScriptedServer([Reply("", calls, usage=usage), "Done."]) as server:
        history = convert(asyncio.run(converse(server.openai_url)), to="messages")
    results = {message.name: message.content for message in history if message.role == "tool"}
    assert "7 True" in results["look"] and results["own"] == "own"
    first, *_ = entries = executor.ledger.entries()
    assert (first.model, first.input_tokens, first.cached_input_tokens) == ("gpt-4o-mini", 30, 70)
    assert len(entries) == 3 and len({entry.run_id for entry in entries}) == 1


def test_the_sync_path_runs_and_marks_errors():
    [tool] = llamaindex_tools(registry)
    assert "7 False" in call_tool(tool, {"number": 7}).content and "8 False" in tool(8).content
    assert call_tool(tool, {"number": "x"}).is_error
