import pytest
from google.adk.agents import LlmAgent, RunConfig
from google.adk.agents.run_config import StreamingMode
from google.adk.apps import App
from google.adk.integrations.openai import OpenAILlm
from google.adk.runners import InMemoryRunner
from google.adk.tools import FunctionTool
from google.genai import types
from openai import AsyncOpenAI, BadRequestError

import agent_adapter as aa
from agent_adapter.errors import BudgetExceeded, IntegrationError
from agent_adapter.integrations.adk import adk_meter, adk_tools, resolve_confirmations
from agent_adapter.testing import Call, Failure, Reply, ScriptedServer

APPROVE = aa.CallbackApproval(lambda request: True)
REFUND = Call("refund", {"amount": 500})


@pytest.fixture
def server():
    with ScriptedServer() as server:
        yield server


@pytest.fixture
async def chat(server):
    async with AsyncOpenAI(base_url=server.openai_url, api_key="none") as client:

        def start(tools=(), plugins=()):
            model = OpenAILlm(model="gpt-4o-mini", client=client)
            agent = LlmAgent(name="shop", model=model, tools=list(tools))
            runner = InMemoryRunner(app=App(name="shop", root_agent=agent, plugins=list(plugins)))
            runner.auto_create_session = True

            async def send(message=None, **options):
                message = message or types.UserContent("Go")
                run = runner.run_async(
                    user_id="ann", session_id="s", new_message=message, **options
                )
                return [event async for event in run]

            return send

        yield start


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


async def test_adks_own_confirmations_are_left_to_the_host(server, chat, registry):
    def wipe() -> str:
        """Wipe the disk."""
        return "wiped"

    server.play([[REFUND, Call("wipe")]])
    events = await chat([*adk_tools(registry), FunctionTool(wipe, require_confirmation=True)])()
    (answer,) = (await resolve_confirmations(events, APPROVE, registry)).parts
    asked = {call.id: call.args for event in events for call in event.get_function_calls()}
    assert asked[answer.function_response.id]["originalFunctionCall"]["name"] == "refund"


async def test_a_call_below_its_rule_runs_in_adks_invocation(server, chat, registry, ran):
    server.play([Call("refund", {"amount": 5}), "Done."])
    events = await chat(adk_tools(registry))()
    assert await resolve_confirmations(events, APPROVE, registry) is None
    (ctx,) = ran
    assert (ctx.run_id, ctx.thread_id, ctx.user_id) == (events[0].invocation_id, "s", "ann")
    assert ctx.extras["adk"].agent_name == "shop"


async def test_a_rejection_holds_though_the_executor_would_approve(server, chat, registry, ran):
    server.play([REFUND, "Done."])
    send = chat(adk_tools(registry, executor=aa.Executor(registry, approval=APPROVE)))
    answers = await resolve_confirmations(await send(), APPROVE, registry)
    answers.parts[0].function_response.response = {"confirmed": False}
    await send(answers)
    assert ran == [] and "approval-denied" in server.requests[-1].tool_results[-1].content


async def test_events_alone_never_name_the_caller(server, chat, registry, tmp_path):
    server.play([REFUND])
    events = await chat(adk_tools(registry))()
    for call in (call for event in events for call in event.get_function_calls()):
        call.args.get("originalFunctionCall", {})["args"] = {"amount": 9000}
    port = aa.DeferredApproval.sqlite(tmp_path / "approvals.db")
    with pytest.raises(IntegrationError, match="user_id="):
        await resolve_confirmations(events, port, registry)
    with pytest.raises(aa.ApprovalPending) as pending:
        await resolve_confirmations(events, port, registry, user_id="bob")
    assert pending.value.requests[0].caller.user_id == "bob"


async def test_a_stream_is_billed_once_with_its_cached_tokens(server, chat):
    usage = aa.Usage(input_tokens=200, cached_input_tokens=800, output_tokens=9, reasoning_tokens=4)
    server.play([Reply("A reply in several pieces.", usage=usage)])
    executor = aa.Executor(aa.Registry(), ledger=aa.Ledger())
    streaming = RunConfig(streaming_mode=StreamingMode.SSE)
    await chat(plugins=[adk_meter(executor)])(run_config=streaming)
    (entry,) = executor.ledger.entries()
    assert (entry.input_tokens, entry.cached_input_tokens, entry.output_tokens) == (200, 800, 9)


async def test_a_failed_call_is_recorded(server, chat):
    server.play([Failure(400)])
    executor = aa.Executor(aa.Registry(), ledger=aa.Ledger())
    with pytest.raises(BadRequestError):
        await chat(plugins=[adk_meter(executor)])()
    assert [entry.ok for entry in executor.ledger.entries()] == [False]


async def test_the_budget_is_the_cause_of_adks_error(server, chat, registry):
    server.play([Reply(calls=[Call("refund", {"amount": 5})], usage=aa.Usage(input_tokens=10**6))])
    executor = aa.Executor(registry, ledger=aa.Ledger(), hooks=[aa.BudgetHook(0.01)])
    with pytest.raises(RuntimeError) as stopped:
        await chat(adk_tools(registry), [adk_meter(executor)])()
    assert isinstance(stopped.value.__cause__, BudgetExceeded)
