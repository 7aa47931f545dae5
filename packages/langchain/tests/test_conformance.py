from typing import NotRequired

from langchain.agents import AgentState, create_agent
from langchain.tools import ToolRuntime
from langchain_core.messages import HumanMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import StructuredTool, ToolException, tool
from langchain_openai import ChatOpenAI
from langgraph.types import Command
from openai import DefaultAsyncHttpxClient

from agent_adapter import Executor, Registry
from agent_adapter.integrations.langchain import import_langchain, langchain_meter, structured_tools
from agent_adapter.testing import Call, ScriptedServer
from agent_adapter.testing.formats import FormatContract
from agent_adapter.testing.frameworks import FrameworkContract, Scene

NOT_OUR_GATE = "Its human-in-the-loop middleware is not connected: the executor's port decides."


class State(AgentState):
    customer: NotRequired[str]


def agent(scene, **options):
    model = ChatOpenAI(
        model=scene.model,
        base_url=scene.openai_url,
        api_key=scene.api_key,
        callbacks=[langchain_meter(scene.executor)] if scene.metered else [],
        streaming=scene.streamed,
        **options,
    )
    media = model.use_responses_api is True
    tools = scene.tools(structured_tools, media=media)
    return scene.agent(create_agent(model, tools, state_schema=State))


class TestLangChain(FrameworkContract):
    name = "langchain"
    package = "langchain-core"
    unsupported = dict.fromkeys(["forged_approval", "resumed_twice"], NOT_OUR_GATE)
    governs = ("tools", "agent")
    features = "`ToolRuntime`, config, `Command`, artifacts, `return_direct`, `ToolException`"
    own_tool = staticmethod(tool)

    def check_features(self, play):
        @tool
        def sign_in(name: str, runtime: ToolRuntime) -> Command:
            """Sign in."""
            said = ToolMessage("signed in", tool_call_id=runtime.tool_call_id)
            return Command(update={"customer": name, "messages": [said]})

        @tool(response_format="content_and_artifact")
        async def search(runtime: ToolRuntime, config: RunnableConfig) -> tuple:
            """Search."""
            return f"orders of {runtime.state['customer']}", config["configurable"]["shop"]

        def check(order: str) -> str:
            """Check."""
            raise ToolException("ids start with W")

        @tool(return_direct=True)
        def transfer() -> str:
            """Transfer."""
            return "transferred"

        checker = StructuredTool.from_function(check, handle_tool_error=True)
        calls = Call("sign_in", {"name": "ann"}), Call("search"), Call("check", {"order": "1"})
        state, told = play([sign_in, search, checker, transfer], *calls, Call("transfer"))
        assert state["customer"] == "ann" and state["messages"][-1].content == "transferred"
        assert [m.artifact for m in state["messages"] if m.name == "search"] == ["north"]
        assert "orders of ann" in told and "ids start with W" in told and "north" not in told

    def framework_object(self):
        return HumanMessage("Hello")

    async def converse(self, scene):
        async with DefaultAsyncHttpxClient() as client:
            graph = agent(scene, http_async_client=client, use_responses_api=True)
            return await graph.ainvoke(
                {"messages": [scene.prompt]}, {"configurable": {"shop": "north"}}
            )

    def converse_sync(self, scene):
        agent(scene).invoke({"messages": [scene.prompt]})


class TestLangChainFormat(FormatContract):
    format = "langchain"


def test_an_imported_tool_keeps_its_features_when_it_is_exported_again():
    def play(tools, *calls):
        import_langchain(registry := Registry(), tools)
        with ScriptedServer(calls) as server:
            scene = Scene(registry=registry, executor=Executor(registry), url=server.url)
            state = agent(scene).invoke({"messages": ["Hi."]}, {"configurable": {"shop": "north"}})
        offered = {name for t in server.requests[0].tools for name in t.parameters["properties"]}
        assert offered == {"name", "order"}
        return state, str([message.content for message in server.requests[-1].messages])

    TestLangChain().check_features(play)
