from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.caches import InMemoryCache
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from agent_adapter import Executor, Image, Ledger, Registry, ToolContext, Usage
from agent_adapter.integrations.langchain import langchain_meter, structured_tools
from agent_adapter.testing import Call, Reply, ScriptedServer

THREAD = {"configurable": {"thread_id": "t1"}}


def chat(server, **options):
    return ChatOpenAI(model="gpt-4o-mini", base_url=server.openai_url, api_key="none", **options)


def test_ours_run_beside_its_own_and_its_approval_is_not_ours():
    registry = Registry()

    @registry.tool(confirm=True)
    def refund() -> str:
        """Refund."""
        return "refunded"

    @registry.tool
    def where(ctx: ToolContext) -> list:
        """Say where this runs."""
        thread_id = ctx.extras["langchain"]["configurable"]["thread_id"]
        return [f"{ctx.call_id} {ctx.thread_id} {thread_id}", Image(b"x", "image/png")]

    @tool
    def own() -> str:
        """Be LangChain's."""
        return "own"

    with ScriptedServer(
        [[Call("refund"), Call("where", {}, "c2"), Call("own")], "Done."]
    ) as server:
        agent = create_agent(
            chat(server),
            [*structured_tools(registry), own],
            middleware=[HumanInTheLoopMiddleware({"refund": True})],
            checkpointer=InMemorySaver(),
        )
        agent.invoke({"messages": ["Go."]}, THREAD)
        result = agent.invoke(Command(resume={"decisions": [{"type": "approve"}]}), THREAD)
    denied, place, theirs = result["messages"][2:5]
    assert denied.status == "error" and "no approval port" in denied.content
    assert "c2 t1 t1" in place.content and "[image" in place.content and theirs.content == "own"


def test_streams_and_cached_tokens_are_billed_and_a_cached_reply_is_free():
    executor = Executor(ledger=Ledger())
    usage = Usage(input_tokens=30, cached_input_tokens=70, output_tokens=5)
    with ScriptedServer([Reply("Hi.", usage=usage)] * 2) as server:
        meters = [langchain_meter(executor)]
        model = chat(server, callbacks=meters, stream_usage=True, cache=InMemoryCache())
        list(model.stream("One."))
        model.invoke("Two.")
        model.invoke("Two.")
    billed = [(e.input_tokens, e.cached_input_tokens) for e in executor.ledger.entries()]
    assert billed == [(30, 70), (30, 70), (0, 0)]
