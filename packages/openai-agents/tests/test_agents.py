import asyncio
import gc

import pytest
from agents import Agent, OpenAIChatCompletionsModel, RunConfig, Runner
from agents import function_tool as own_tool
from openai import AsyncOpenAI, BadRequestError

import agent_adapter as aa
from agent_adapter.errors import BudgetExceeded
from agent_adapter.integrations.openai_agents import (
    function_tool,
    function_tools,
    openai_agents_meter,
    resolve_interruptions,
)
from agent_adapter.runtime import use_context
from agent_adapter.testing import Call, Failure, Reply, ScriptedServer

APPROVE = aa.CallbackApproval(lambda request: True)
REFUND = Call("refund", {"amount": 500})


@pytest.fixture
def server():
    with ScriptedServer() as server:
        yield server


@pytest.fixture
async def model(server):
    async with AsyncOpenAI(base_url=server.openai_url, api_key="none") as client:
        yield OpenAIChatCompletionsModel("gpt-4o-mini", client)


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


async def test_the_sdks_own_interruptions_are_left_to_the_host(server, model, registry, ran):
    @own_tool(needs_approval=True)
    def wipe() -> str:
        """Wipe the disk."""
        return "wiped"

    server.play([[REFUND, Call("wipe")], "Done."])
    agent = Agent("shop", model=model, tools=[*function_tools(registry), wipe])
    state = await resolve_interruptions(await Runner.run(agent, "Go"), APPROVE, run_id="mine")
    result = await Runner.run(agent, state)
    assert [item.name for item in result.interruptions] == ["wipe"]
    assert [ctx.run_id for ctx in ran] == ["mine"]


async def test_a_call_below_its_rule_runs_with_no_pause(server, model, registry, ran):
    server.play([Call("refund", {"amount": 5}), "Done."])
    agent = Agent("shop", model=model, tools=function_tools(registry))
    assert (await Runner.run(agent, "Go", context="deps")).final_output == "Done."
    assert ran[0].extras["openai_agents"].context == "deps"


async def test_a_call_inside_an_agent_tool_is_resolved_at_the_top(server, model, registry, ran):
    server.play([Call("clerk", {"input": "Refund"}), REFUND, "Refunded.", "Done."])
    clerk = Agent("clerk", model=model, tools=function_tools(registry))
    agent = Agent("boss", model=model, tools=[clerk.as_tool("clerk", "Refunds.")])
    state = await resolve_interruptions(await Runner.run(agent, "Go"), APPROVE)
    assert (await Runner.run(agent, state)).final_output == "Done." and len(ran) == 1


def test_a_schema_is_strict_only_if_asked_and_possible(registry):
    def tag(labels: dict[str, str]) -> None:
        """Tag an order."""

    registry.wrap(tag, portable=False)
    assert [tool.strict_json_schema for tool in function_tools(registry)] == [True, False]
    assert not function_tool(registry.get("refund"), strict=False).strict_json_schema


async def test_a_stream_is_billed_with_its_cached_tokens(server, model):
    usage = aa.Usage(input_tokens=200, cached_input_tokens=800, output_tokens=9)
    server.play([Reply("Hi.", usage=usage)])
    executor = aa.Executor(aa.Registry(), ledger=aa.Ledger())
    result = Runner.run_streamed(
        Agent("shop", model_settings={"include_usage": True}),
        "Go",
        run_config=RunConfig(model=model),
        hooks=openai_agents_meter(executor, model="gpt-4o-mini"),
    )
    assert [event async for event in result.stream_events()]
    (entry,) = executor.ledger.entries()
    assert (entry.model, entry.input_tokens, entry.cached_input_tokens) == ("gpt-4o-mini", 200, 800)


async def test_the_budget_stops_a_run_that_has_no_context(server, model, registry):
    server.play(lambda _: Reply(calls=[Call("nothing")], usage=aa.Usage(input_tokens=10**6)))
    registry.wrap(lambda: "", name="nothing", description="Do nothing.")
    executor = aa.Executor(registry, ledger=aa.Ledger(), hooks=[aa.BudgetHook(0.01)])
    agent = Agent("shop", model=model, tools=function_tools(registry))
    with pytest.raises(BudgetExceeded):
        await Runner.run(agent, "Go", hooks=openai_agents_meter(executor))
    assert len(server.requests) == 1


async def test_a_failed_call_gives_up_its_hold_on_the_budget(server, model):
    server.play([Failure(400), "Hi."])
    budget = aa.BudgetHook(1.0, estimate_usd=0.9)
    executor = aa.Executor(aa.Registry(), ledger=aa.Ledger(), hooks=[budget])
    agent, hooks = Agent("shop", model=model), openai_agents_meter(executor)
    with use_context(executor.context()):
        with pytest.raises(BadRequestError):
            await Runner.run(agent, "Go", hooks=hooks)
        await asyncio.sleep(0)  # the loop lets go of the failed task
        gc.collect()
        await Runner.run(agent, "Go", hooks=hooks)
    assert [entry.ok for entry in executor.ledger.entries()] == [False, True]
