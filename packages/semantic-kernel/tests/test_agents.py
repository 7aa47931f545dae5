import pytest
from openai import AsyncOpenAI
from pydantic import BaseModel
from semantic_kernel import Kernel
from semantic_kernel.agents import ChatCompletionAgent
from semantic_kernel.connectors.ai.open_ai import OpenAIChatCompletion
from semantic_kernel.contents import ChatHistory
from semantic_kernel.exceptions import ServiceResponseException
from semantic_kernel.functions import KernelArguments, KernelPlugin
from semantic_kernel.functions import kernel_function as own_function

import agent_adapter as aa
from agent_adapter import context
from agent_adapter.errors import IntegrationError
from agent_adapter.integrations.semantic_kernel import (
    approval_filter,
    kernel_function,
    kernel_plugin,
    semantic_kernel_meter,
)
from agent_adapter.testing import Call, Failure, Reply, ScriptedServer


class Node(BaseModel):
    children: list["Node"]


@pytest.fixture
def server():
    with ScriptedServer() as server:
        yield server


@pytest.fixture
async def service(server):
    async with AsyncOpenAI(base_url=server.openai_url, api_key="none") as client:
        yield OpenAIChatCompletion(ai_model_id="gpt-4o-mini", async_client=client)


@pytest.fixture
def registry():
    def apply(settings: str, ctx: aa.ToolContext) -> str:
        """Apply settings."""
        return f"{settings}/{ctx.call_id}/{ctx.extras['semantic_kernel'].arguments['tone']} " * 200

    registry = aa.Registry()
    registry.wrap(apply, confirm=True)
    return registry


async def test_our_filter_leaves_other_functions_and_prompt_variables(server, service, registry):
    asked = []
    port = aa.CallbackApproval(lambda request: asked.append(request.arguments) or True)
    own = KernelPlugin("own", functions=[own_function(lambda: "theirs", name="apply")])
    kernel = Kernel(plugins=[kernel_plugin(registry), own])
    kernel.add_filter("auto_function_invocation", approval_filter(port, registry, plugin=None))
    ours = Call("agent_adapter-apply", {"settings_": "on"}, "c1")
    server.play([[ours, Call("own-apply")], "Done.", "Again."])
    agent = ChatCompletionAgent(kernel=kernel.clone(), service=service)
    reply = await agent.get_response("Go", arguments=KernelArguments(tone="dry"))
    assert asked == [{"settings": "on"}]
    assert {r.content[:9] for r in server.requests[-1].tool_results} == {"on/c1/dry", "theirs"}

    steps = [context.CutLongMessages(max_tokens_per_message=30)]
    policy = context.CompressionPolicy(shrink_to_tokens=1, steps=steps)
    shorter, _ = await context.compress_for([m async for m in reply.thread.get_messages()], policy)
    settings = service.get_prompt_execution_settings_class()()
    await service.get_chat_message_content(ChatHistory(messages=shorter), settings)
    assert max(len(result.content) for result in server.requests[-1].tool_results) < 500


async def test_a_direct_invocation_needs_approval_too(registry):
    result = await Kernel().invoke(kernel_function(registry.get("apply")), settings_="on")
    assert "no approval port configured" in str(result)


async def test_a_stream_and_a_failure_are_billed(server, service):
    usage = aa.Usage(input_tokens=200, cached_input_tokens=800, output_tokens=9)
    server.play([Reply("In pieces.", usage=usage), Failure(400)])
    executor = aa.Executor(aa.Registry(), ledger=aa.Ledger())
    agent = ChatCompletionAgent(service=semantic_kernel_meter(service, executor))
    assert "".join([str(piece) async for piece in agent.invoke_stream("Go")]) == "In pieces."
    with pytest.raises(ServiceResponseException):
        await agent.get_response("Again")
    paid, failed = executor.ledger.entries()
    assert (paid.input_tokens, paid.cached_input_tokens, failed.ok) == (200, 800, False)


def test_a_recursive_schema_is_refused_with_the_tools_name():
    def walk(tree: Node) -> None:
        """Walk a tree."""

    with pytest.raises(IntegrationError, match="'walk' cannot be a kernel function"):
        kernel_function(aa.Registry().wrap(walk))
