import threading

from haystack.components.agents import Agent
from haystack.components.generators.chat import OpenAIChatGenerator
from haystack.dataclasses import ChatMessage
from haystack.tools import create_tool_from_function
from haystack.utils import Secret

from agent_adapter import CallbackApproval, Executor, Ledger, Registry, ToolContext, Usage
from agent_adapter.integrations.haystack import confirmation_hook, haystack_meter, haystack_tools
from agent_adapter.testing import Call, Reply, ScriptedServer


def chat(server, **options):
    key = Secret.from_token("none")
    return OpenAIChatGenerator(key, "gpt-4o-mini", api_base_url=server.openai_url, **options)


def own() -> str:
    """Be Haystack's."""
    return "own"


def test_identical_calls_each_get_a_decision_and_run_at_once():
    registry, both, ran = Registry(), threading.Barrier(2, timeout=10), []

    @registry.tool(confirm=True)
    def pay(ctx: ToolContext) -> str:
        """Pay."""
        both.wait()
        ran.append(ctx.call_id)
        return ctx.extras["haystack"][0].text

    reviewer = CallbackApproval(lambda request: request.call_id != "c2")
    calls = [*(Call("pay", {}, f"c{n}") for n in (1, 2, 3)), Call("own")]
    with ScriptedServer([calls, "Done."]) as server:
        agent = Agent(
            chat_generator=chat(server),
            tools=[*haystack_tools(registry), create_tool_from_function(own)],
            hooks={"before_tool": [confirmation_hook(reviewer, registry)]},
        )
        messages = agent.run([ChatMessage.from_user("Go.")])["messages"]
        agent.close()
    denied, *others = (result for message in messages for result in message.tool_call_results)
    assert (denied.origin.id, denied.error, sorted(ran)) == ("c2", True, ["c1", "c3"])
    assert [result.result for result in others] == ["Go.", "Go.", "own"]


def test_a_stream_is_billed_with_its_cached_tokens():
    executor = Executor(ledger=Ledger())
    usage = Usage(input_tokens=30, cached_input_tokens=70, output_tokens=5)
    with ScriptedServer([Reply("Hi.", usage=usage)]) as server:
        plain = chat(server, generation_kwargs={"stream_options": {"include_usage": True}})
        model = haystack_meter(plain, executor)
        model.run([ChatMessage.from_user("Go.")], streaming_callback=lambda chunk: None)
        model.close()
    [entry] = executor.ledger.entries()
    assert (entry.input_tokens, entry.cached_input_tokens, entry.output_tokens) == (30, 70, 5)
