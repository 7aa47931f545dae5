import sys

import pytest
from pydantic import BaseModel
from smolagents import CodeAgent, LogLevel, OpenAIModel, ToolCallingAgent, tool

from agent_adapter import (
    Executor,
    Ledger,
    MissingDependency,
    Registry,
    RunLimits,
    ToolContext,
    Usage,
    govern,
)
from agent_adapter.context import CompressionPolicy, RemoveOldMessages
from agent_adapter.integrations.smolagents import (
    smolagents_compressed_model,
    smolagents_meter,
    smolagents_tools,
)
from agent_adapter.runtime import use_context
from agent_adapter.testing import Call, Reply, ScriptedServer

POLICY = CompressionPolicy(shrink_to_tokens=1, steps=[RemoveOldMessages(keep_last=2)])
DONE = Call("final_answer", {"answer": "Done."})
registry = Registry()


class Filter(BaseModel):
    colour: str


@registry.tool(name="find-order")
def find(order: str, ctx: ToolContext, only: Filter | None = None) -> dict:
    """Find an order."""
    return {"found": order, "for": ctx.user_id}


@registry.tool(confirm=True)
def refund() -> str:
    """Refund."""
    return "refunded"


@pytest.fixture
def server():
    with ScriptedServer([]) as server:
        yield server


@pytest.fixture
def model(server):
    model = OpenAIModel("gpt-4o-mini", api_base=server.openai_url, api_key="none")
    with model.client:
        yield model


def last_told(server):
    return "\n".join(message.content for message in server.requests[-1].messages)


@pytest.mark.parametrize("streams", [False, True])
def test_a_compressed_run_keeps_its_task_and_denials_and_is_billed(streams, server, model):
    executor = Executor(registry, ledger=Ledger())
    usage = Usage(input_tokens=30, cached_input_tokens=70, output_tokens=5)
    first = [Call("find_order", {"order": "A" * 200}, "c1"), Call("refund", {}, "c2")]
    later = [Call("find_order", {"order": f"order-{n}"}) for n in range(4)]
    server.play([Reply("", first, usage=usage), *later, DONE])
    wrapped = smolagents_compressed_model(smolagents_meter(model, executor), POLICY)
    tools = smolagents_tools(registry)
    ToolCallingAgent(tools, wrapped, stream_outputs=streams, verbosity_level=LogLevel.OFF).run(
        "Go!"
    )
    told = last_told(server)
    assert "Go!" in told and "approval-denied" in told
    assert told.count("order-3") == 2 and "order-0" not in told
    entry, *others = executor.ledger.entries()
    assert (entry.input_tokens, entry.cached_input_tokens) == ((100, 0) if streams else (30, 70))
    assert len(others) == 5


def test_cut_off_json_is_not_taken_for_the_first_argument(server, model):
    server.play([Call("find_order", '{"order": "A'), DONE])
    ToolCallingAgent(smolagents_tools(registry), model, verbosity_level=LogLevel.OFF).run("Go.")
    assert '{"error"' in last_told(server) and '"found"' not in last_told(server)
    only = server.requests[0].tools[0].parameters["properties"]["only"]
    assert "colour" in only["properties"]


def test_code_gets_values_and_stops_at_a_denial(server, model):
    steps = ["refund()\nfinal_answer('refunded')", "final_answer(find_order('A')['for'])"]
    server.play([f"<code>\n{code}\n</code>" for code in steps])
    tools = smolagents_tools(registry, ctx=ToolContext("run-1", user_id="ann"))
    assert CodeAgent(tools, model, verbosity_level=LogLevel.OFF).run("Go.") == "ann"
    assert "no approval port" in last_told(server)


def test_without_context_compression_names_the_extra(monkeypatch, model):
    monkeypatch.setitem(sys.modules, "agent_adapter.context", None)
    with pytest.raises(MissingDependency, match=r"\.\[context\]"):
        smolagents_compressed_model(model, POLICY)


def test_a_code_agents_calls_keep_the_context_and_pass_the_rules():
    @tool
    def double(numbers: list) -> list:
        """Double them.

        Args:
            numbers: Which.
        """
        return numbers * 2

    executor = Executor(registry, limits=RunLimits(max_calls=2))
    tools = govern([double, *smolagents_tools(registry, executor=executor)], executor)
    first = "<code>print(len(double([1, 2])), find_order('A')['for'])</code>"
    with ScriptedServer(
        [first, "<code>double([])</code>", "<code>final_answer(1)</code>"]
    ) as server:
        model = OpenAIModel("gpt-4o-mini", api_base=server.openai_url, api_key="none")
        with model.client, use_context(executor.context(user_id="ann")):
            CodeAgent(tools, model, verbosity_level=LogLevel.OFF).run("Go")
    told = str(server.requests[-1].body)
    assert "4 ann" in told and "limit of 2 tool calls" in told
