import sys
from typing import Any

import pytest
from openai import BadRequestError
from strands import Agent, tool
from strands.middleware import InvokeModelStage
from strands.models.openai import OpenAIModel
from strands.types.exceptions import EventLoopException

import agent_adapter as aa
from agent_adapter.context import CompressionPolicy, ShrinkToolResults, convert
from agent_adapter.errors import BudgetExceeded
from agent_adapter.integrations.strands import (
    strands_approval_hook,
    strands_compress_middleware,
    strands_meter,
    strands_tools,
)
from agent_adapter.testing import Call, Failure, Reply, ScriptedServer


@pytest.fixture
def server():
    with ScriptedServer() as server:
        yield server


@pytest.fixture
def agent(server):
    client = {"base_url": server.openai_url, "api_key": "none"}
    model = OpenAIModel(client_args=client, model_id="gpt-4o-mini")
    return lambda **options: Agent(model, callback_handler=None, **options)


@pytest.fixture
def ran():
    return []


@pytest.fixture
def registry(ran):
    def read(ctx: aa.ToolContext, page: Any = None) -> str:
        """Read a long page."""
        ran.append(ctx)
        return "word " * 500

    registry = aa.Registry()
    registry.wrap(read, portable=False)
    registry.wrap(read, name="refund", confirm=True, portable=False)
    return registry


def test_the_hook_leaves_strands_own_tools_alone(server, agent, registry, ran):
    @tool
    def wipe() -> str:
        """Wipe the disk."""
        return "wiped"

    server.play([[Call("refund"), Call("wipe"), Call("read", {"pages": 1})], "Done."])
    hook = strands_approval_hook(aa.CallbackApproval(lambda request: False), registry)
    (shop := agent(tools=[*strands_tools(registry), wipe], hooks=[hook]))("Go")
    statuses = [block["toolResult"]["status"] for block in shop.messages[2]["content"]]
    assert statuses == ["error", "success", "error"] and ran == []


def test_an_invocation_is_a_run_that_its_state_cannot_name(server, agent, registry, ran):
    server.play([Call("read"), Call("read"), "Done.", Call("read"), "Done."])
    (shop := agent(tools=strands_tools(registry)))("Go")
    shop("Again", invocation_state={"agent_adapter_run_id": ran[0].run_id, "tenant": 7})
    assert ran[0].run_id == ran[1].run_id != ran[2].run_id
    assert ran[2].extras["strands"]["tenant"] == 7


def test_an_argument_of_any_type_is_not_shown_as_a_string(server, agent, registry):
    server.play(["Done."])
    agent(tools=strands_tools(registry))("Go")
    page = server.requests[0].tools[0].parameters["properties"]["page"]
    assert "type" not in page and {"type": "number"} in page["anyOf"]


def test_requests_are_compressed_and_the_history_stays_whole(server, agent, registry):
    server.play([Call("read"), Call("read"), "Done."])
    steps = [ShrinkToolResults(older_than_turns=0, bigger_than_tokens=30)]
    compress = strands_compress_middleware(CompressionPolicy(shrink_to_tokens=50, steps=steps))
    shop = agent(tools=strands_tools(registry))
    shop.add_middleware(InvokeModelStage.Input, compress)
    shop("Go")
    assert len(server.requests[-1].tool_results[0].content) < 500
    assert convert(shop.messages, to="messages")[2].content == "word " * 500


def test_compression_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "agent_adapter.context", None)
    with pytest.raises(aa.MissingDependency, match=r"\[context\]"):
        strands_compress_middleware(None)


def test_cached_tokens_and_failures_are_billed(server, agent):
    usage = aa.Usage(input_tokens=200, cached_input_tokens=800, output_tokens=9)
    server.play([Reply("Hi.", usage=usage), Failure(400)])
    executor = aa.Executor(aa.Registry(), ledger=aa.Ledger())
    (shop := agent(plugins=[strands_meter(executor)]))("Go")
    with pytest.raises(BadRequestError):
        shop("Again")
    paid, failed = executor.ledger.entries()
    assert (paid.input_tokens, paid.cached_input_tokens, failed.ok) == (200, 800, False)


def test_the_budget_is_the_cause_of_strands_error(server, agent, registry):
    server.play([Reply(calls=[Call("read")], usage=aa.Usage(input_tokens=10**6))])
    executor = aa.Executor(registry, ledger=aa.Ledger(), hooks=[aa.BudgetHook(0.01)])
    with pytest.raises(EventLoopException) as stopped:
        agent(tools=strands_tools(registry), plugins=[strands_meter(executor)])("Go")
    assert isinstance(stopped.value.__cause__, BudgetExceeded)
