import dspy
from pydantic import BaseModel

from agent_adapter import Executor, Image, Ledger, Registry, ToolContext, Usage
from agent_adapter.integrations.dspy import dspy_meter, dspy_tools
from agent_adapter.runtime import use_context
from agent_adapter.testing import Call, Reply, ScriptedServer


class Tree(BaseModel):
    children: list["Tree"] = []


def chat(server, **options):
    url = server.openai_url
    return dspy.LM("openai/gpt-4o-mini", api_base=url, api_key="none", model_type="chat", **options)


def own() -> str:
    """Be DSPy's."""
    return "own"


def test_a_copied_program_runs_a_recursive_tool_beside_its_own():
    registry = Registry()

    @registry.tool(portable=False)
    def count(tree: Tree) -> list:
        """Count."""
        return [f"{len(tree.children)} children", Image(b"x", "image/png")]

    executor = Executor(registry, ledger=Ledger())
    calls = [Call("count", {"tree": {"children": [{}, {}]}}), Call("own")]
    with ScriptedServer([calls, Call("submit", {"answer": "Done."})]) as server:
        agent = dspy.ReAct("question -> answer", [*dspy_tools(registry, executor=executor), own])
        agent.set_lm(dspy_meter(chat(server, cache=False), executor))
        assert agent.deepcopy()(question="Go.").answer == "Done."
    ours, theirs = server.requests[-1].tool_results
    assert "2 children" in ours.content and "[image" in ours.content and theirs.content == "own"
    assert [entry.kind for entry in executor.ledger.entries()] == ["llm", "tool", "llm"]


def test_cached_tokens_are_billed_and_a_cached_reply_is_free():
    executor = Executor(ledger=Ledger())
    usage = Usage(input_tokens=30, cached_input_tokens=70, output_tokens=5)
    with ScriptedServer([Reply("Hi.", usage=usage)]) as server, dspy.track_usage() as theirs:
        plain = chat(server)
        lm = dspy_meter(plain, executor)
        assert lm(server.url) == lm(server.url)
    billed = [(e.input_tokens, e.cached_input_tokens) for e in executor.ledger.entries()]
    assert billed == [(30, 70), (0, 0)] and lm.dump_state() == plain.dump_state()
    assert theirs.get_total_tokens()[lm.model]["prompt_tokens"] == 100


def test_the_context_reaches_parallel_threads():
    registry = Registry()

    @registry.tool
    def who(ctx: ToolContext) -> str:
        """Name the caller."""
        return ctx.user_id

    (tool,) = dspy_tools(registry, executor=(executor := Executor(registry)))
    with use_context(executor.context(user_id="ann")):
        assert dspy.Parallel(2, disable_progress_bar=True)([(tool, {})] * 2) == ["ann", "ann"]
