import pytest
from agent_framework import Agent, AgentSession, Content, Message, function_middleware, tool
from agent_framework.exceptions import ChatClientException
from agent_framework.openai import OpenAIChatCompletionClient
from openai import AsyncOpenAI

import agent_adapter as aa
from agent_adapter import context
from agent_adapter.errors import IntegrationError
from agent_adapter.integrations.agent_framework import (
    agent_framework_meter,
    agent_framework_tools,
    resolve_approvals,
)
from agent_adapter.testing import Call, Failure, Reply, ScriptedServer

APPROVE = aa.CallbackApproval(lambda request: True)
REFUND = Call("refund", {"amount": 500})


@pytest.fixture
def server():
    with ScriptedServer() as server:
        yield server


@pytest.fixture
async def client(server):
    async with AsyncOpenAI(base_url=server.openai_url, api_key="none") as client:
        yield OpenAIChatCompletionClient(model="gpt-4o-mini", async_client=client)


@pytest.fixture
def ran():
    return []


@pytest.fixture
def registry(ran):
    def refund(amount: int, ctx: aa.ToolContext) -> str:
        """Refund an order."""
        ran.append(ctx)
        return "refunded"

    registry = aa.Registry()
    registry.wrap(refund, confirm=lambda call, ctx: call.arguments["amount"] > 100)
    return registry


async def test_the_frameworks_own_requests_are_left_to_the_host(server, client, registry, ran):
    @tool(approval_mode="always_require")
    def wipe() -> str:
        """Wipe the disk."""
        return "wiped"

    @function_middleware
    async def passing(context, call_next):
        await call_next()

    server.play([[REFUND, Call("wipe")], "Done."])
    agent = Agent(client, tools=[*agent_framework_tools(registry), wipe], middleware=[passing])
    response = await agent.run("Go", session=(session := AgentSession()))
    (ours,) = await resolve_approvals(response, APPROVE, registry, session=session)
    theirs = response.user_input_requests[1].to_function_approval_response(True)
    await agent.run([ours, theirs], session=session)
    assert [m.content for m in server.requests[-1].tool_results] == ["refunded", "wiped"]
    assert ran[0].extras["agent_framework"].session is session


async def test_a_call_below_its_rule_is_answered_with_no_port(server, client, registry, ran):
    server.play([[Call("refund", {"amount": 5}), REFUND], "Done."])
    agent = Agent(client, tools=agent_framework_tools(registry))
    response = await agent.run("Go", session=(session := AgentSession()))
    deny = aa.CallbackApproval(lambda request: False)
    await agent.run(await resolve_approvals(response, deny, registry), session=session)
    first, second = server.requests[-1].tool_results
    assert len(ran) == 1 and first.content == "refunded" and "rejected" in second.content


async def test_an_export_with_a_caller_is_never_guessed_at(server, client, registry):
    server.play([REFUND])
    tools = agent_framework_tools(registry, ctx=aa.ToolContext(user_id="ann"))
    response = await Agent(client, tools=tools).run("Go", session=AgentSession())
    with pytest.raises(IntegrationError, match="tools="):
        await resolve_approvals(response, APPROVE, registry)


async def test_a_stream_is_billed_with_its_cached_tokens(server, client):
    usage = aa.Usage(input_tokens=200, cached_input_tokens=800, output_tokens=9)
    server.play([Reply("A reply in several pieces.", usage=usage)])
    executor = aa.Executor(aa.Registry(), ledger=aa.Ledger())
    agent = Agent(client, middleware=[agent_framework_meter(executor)])
    assert [update async for update in agent.run("Go", stream=True)]
    (entry,) = executor.ledger.entries()
    assert (entry.model, entry.input_tokens, entry.cached_input_tokens) == ("gpt-4o-mini", 200, 800)


@pytest.mark.parametrize("stream", [False, True])
async def test_a_failed_call_is_recorded(server, client, stream):
    server.play([Failure(400)])
    executor = aa.Executor(aa.Registry(), ledger=aa.Ledger())
    run = Agent(client, middleware=[agent_framework_meter(executor)]).run("Go", stream=stream)
    with pytest.raises(ChatClientException):
        await (run.get_final_response() if stream else run)
    assert [entry.ok for entry in executor.ledger.entries()] == [False]


def test_an_edit_drops_later_signed_thinking():
    thinking = Content.from_text_reasoning(text="Hm.", protected_data="signature")
    history = [
        Message("user", ["Hello"]),
        Message("assistant", ["word " * 500]),
        Message("user", ["More"]),
        Message("assistant", [thinking, "Short."]),
        Message("user", ["Last"]),
    ]
    steps = [context.CutLongMessages(max_tokens_per_message=50)]
    policy = context.CompressionPolicy(shrink_to_tokens=1, steps=steps)
    result, _ = context.compress_for_sync(history, policy)
    assert len(result[1].text) < 500 and [c.type for c in result[3].contents] == ["text"]
    assert history[3].contents[0] is thinking
