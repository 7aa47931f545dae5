import asyncio
import logging
import sys
from copy import deepcopy

import pytest
from agno.agent import Agent
from agno.db.in_memory import InMemoryDb
from agno.models.anthropic import Claude
from agno.models.openai import OpenAIChat
from agno.team import Team
from agno.tools import tool
from anthropic import Anthropic

import agent_adapter as aa
from agent_adapter.context import CompressionPolicy, ShrinkToolResults
from agent_adapter.integrations.agno import (
    agno_compressed_model,
    agno_functions,
    agno_meter,
    resolve_requirements,
)
from agent_adapter.runtime import use_context
from agent_adapter.testing import Call, Failure, Reply, ScriptedServer

APPROVE = aa.CallbackApproval(lambda request: True)
REFUND = Call("refund", {"note": "late"})
WAYS = ["run", "run streamed", "arun", "arun streamed"]


@pytest.fixture
def server():
    with ScriptedServer() as server:
        yield server


@pytest.fixture
def model(server):
    # With no idle connections, nothing outlives the event loop.
    headers = {"connection": "close"}
    return OpenAIChat(
        "gpt-4o-mini", base_url=server.openai_url, api_key="k", default_headers=headers
    )


@pytest.fixture
def ran():
    return []


@pytest.fixture
def registry(ran):
    async def refund(note: str, ctx: aa.ToolContext) -> str:
        """Refund an order."""
        ran.append((note, ctx, asyncio.get_running_loop()))
        return "refunded"

    def read() -> str:
        """Read a long page."""
        return "word " * 500

    registry = aa.Registry()
    registry.wrap(refund, confirm=True)
    registry.wrap(read)
    return registry


async def drive(agent, way):
    run = getattr(agent, way.split()[0])("Go", stream="streamed" in way)
    if way == "arun streamed":
        return [event async for event in run]
    return await run if way == "arun" else list(run) if "streamed" in way else run


async def test_agnos_own_requirements_are_left_to_the_host(server, model, registry):
    @tool(requires_confirmation=True)
    def wipe() -> str:
        """Wipe the disk."""
        return "wiped"

    server.play([[REFUND, Call("wipe")]])
    output = await Agent(model=model, tools=[*agno_functions(registry), wipe]).arun("Go")
    await resolve_requirements(output, APPROVE, registry)
    assert [r.tool_execution.tool_name for r in output.active_requirements] == ["wipe"]


@pytest.mark.parametrize("note", ["None", "true"])
async def test_a_word_that_agno_reads_as_json_arrives_as_text(server, model, registry, ran, note):
    server.play([Call("refund", {"note": note}), "Done."])
    agent = Agent(model=model, tools=agno_functions(registry))
    await resolve_requirements(output := await agent.arun("Go"), APPROVE, registry)
    await agent.acontinue_run(output)
    ((got, ctx, loop),) = ran
    assert (got, loop) == (note, asyncio.get_running_loop())
    assert ctx.run_id == ctx.extras["agno"].run_id == output.run_id and ctx.user_id == ""


async def test_a_team_members_call_is_resolved_on_the_team(server, model, registry, ran):
    delegate = Call("delegate_task_to_member", {"member_id": "clerk", "task": "Refund"})
    server.play([delegate, REFUND, "Refunded.", "Done."])
    clerk = Agent(id="clerk", name="clerk", model=model, tools=agno_functions(registry))
    team = Team(members=[clerk], model=model, db=InMemoryDb())
    await resolve_requirements(output := await team.arun("Go", user_id="ann"), APPROVE, registry)
    await team.acontinue_run(output)
    assert [ctx.user_id for _, ctx, _ in ran] == ["ann"]


async def test_another_users_run_with_the_same_ids_lends_no_context(server, model, registry, ran):
    server.play([REFUND, "Hi.", "Done."])
    agent, ids = (
        Agent(model=model, tools=agno_functions(registry)),
        {"run_id": "r", "session_id": "s"},
    )
    output = await agent.arun("Go", user_id="ann", **ids)
    with use_context(aa.ToolContext(user_id="bob")):
        await agent.arun("Hello", user_id="bob", **ids)
    await resolve_requirements(output, APPROVE, registry)
    await agent.acontinue_run(output)
    assert [ctx.user_id for _, ctx, _ in ran] == ["ann"]


@pytest.mark.parametrize("way", ["run", "run streamed"])
async def test_anthropics_cached_tokens_are_beside_its_input(server, way):
    usage = aa.Usage(input_tokens=900, cached_input_tokens=800, output_tokens=9)
    server.play([Reply("Hi.", usage=usage)])
    executor = aa.Executor(aa.Registry(), ledger=aa.Ledger())
    with Anthropic(base_url=server.url, api_key="k") as client:
        await drive(Agent(model=agno_meter(Claude(client=client), executor)), way)
    (entry,) = executor.ledger.entries()
    assert (entry.input_tokens, entry.cached_input_tokens, entry.output_tokens) == (900, 800, 9)


def test_an_error_is_marked_and_its_arguments_are_not_logged(server, model, registry, caplog):
    server.play([Call("read", {"password": "hunter2"}), "Done."])
    logging.getLogger("agno").addHandler(caplog.handler)
    output = Agent(model=model, tools=agno_functions(registry)).run("Go")
    logging.getLogger("agno").removeHandler(caplog.handler)
    assert [m.tool_call_error for m in output.messages if m.role == "tool"] == [True]
    assert output.content == "Done." and "hunter2" not in caplog.text


@pytest.mark.parametrize("way", WAYS)
async def test_each_way_to_run_is_compressed_and_billed(server, model, registry, way):
    usage = aa.Usage(input_tokens=200, cached_input_tokens=800, output_tokens=9)
    server.play([Call("read"), Call("read"), Reply("Done.", usage=usage)])
    executor = aa.Executor(registry, ledger=aa.Ledger())
    steps = [ShrinkToolResults(older_than_turns=0, bigger_than_tokens=30)]
    compressed = agno_compressed_model(model, CompressionPolicy(shrink_to_tokens=50, steps=steps))
    metered = deepcopy(agno_meter(compressed, executor))
    await drive(Agent(model=metered, tools=agno_functions(registry)), way)
    assert len(server.requests[-1].tool_results[0].content) < 500
    *_, last = entries = executor.ledger.entries()
    assert (len(entries), last.input_tokens, last.cached_input_tokens) == (3, 200, 800)
    assert type(model) is OpenAIChat


@pytest.mark.parametrize("way", WAYS)
async def test_a_failed_call_is_recorded(server, model, way):
    server.play([Failure(400)])
    executor = aa.Executor(aa.Registry(), ledger=aa.Ledger())
    await drive(Agent(model=agno_meter(model, executor)), way)
    assert [entry.ok for entry in executor.ledger.entries()] == [False]


def test_the_budget_ends_a_run_as_an_error(server, model, registry):
    server.play([Reply(calls=[Call("read")], usage=aa.Usage(input_tokens=10**6))])
    executor = aa.Executor(registry, ledger=aa.Ledger(), hooks=[aa.BudgetHook(0.01)])
    output = Agent(model=agno_meter(model, executor), tools=agno_functions(registry)).run("Go")
    assert output.status == "ERROR" and "budget" in output.content


def test_a_models_name_is_refused():
    with pytest.raises(aa.errors.ConfigError, match="must be an Agno model"):
        agno_meter("openai:gpt-4o-mini")


def test_compression_names_its_extra(model, monkeypatch):
    monkeypatch.setitem(sys.modules, "agent_adapter.context", None)
    with pytest.raises(aa.MissingDependency, match=r"\[context\]"):
        agno_compressed_model(model, None)
