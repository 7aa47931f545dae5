from dataclasses import replace
from typing import Annotated

from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.config import get_stream_writer
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import InjectedState, ToolNode, tools_condition
from langgraph.types import Command, interrupt
from openai import DefaultAsyncHttpxClient

from agent_adapter import attach
from agent_adapter.integrations.langchain import structured_tools
from agent_adapter.integrations.langgraph import LangGraphApproval, langgraph_meter, tool_node
from agent_adapter.testing import Call
from agent_adapter.testing.formats import FormatContract
from agent_adapter.testing.frameworks import FrameworkContract

SEAT = "Which seat?"
THREAD = {"configurable": {"thread_id": "thread-1"}}


def agent(scene, executor, **options):
    model = ChatOpenAI(
        model=scene.model,
        base_url=scene.openai_url,
        api_key=scene.api_key,
        callbacks=[langgraph_meter(executor)] if scene.metered else [],
        streaming=scene.streamed,
        **options,
    )
    tools = tool_node(scene.registry, executor=executor, media=model.use_responses_api is True)
    offered = tools.tools
    if scene.governs:
        governor = scene.governor and scene.governor.derive(approval=executor.approval)
        scene = replace(scene, executor=executor, governor=governor)
        tools = ToolNode(offered := scene.tools(structured_tools), handle_tool_errors=True)
    think = (lambda state: state["messages"]) | model.bind_tools(offered)
    graph = StateGraph(MessagesState)
    graph.add_node("model", think | (lambda reply: {"messages": [reply]}))
    graph.add_node(tools)
    graph.add_edge(START, "model")
    graph.add_conditional_edges("model", tools_condition)
    graph.add_edge("tools", "model")
    stops = ["tools"] if scene.misuse == "forge" else []
    return scene.agent(graph.compile(InMemorySaver(), interrupt_before=stops))


class TestLangGraph(FrameworkContract):
    name = "langgraph"
    package = "langgraph"
    has_gate = pauses = True
    governs = ("tools", "agent")
    features = "`InjectedState`, `interrupt`, the stream writer"
    own_tool = staticmethod(tool)

    def check_features(self, play):
        @tool
        def book(flight: str, state: Annotated[dict, InjectedState]) -> str:
            """Book a flight."""
            get_stream_writer()("booking")
            return f"{flight} seat {interrupt(SEAT)} after {len(state['messages'])} messages"

        streamed, told = play([book], Call("book", {"flight": "F1"}))
        assert "F1 seat 12A after 2 messages" in told and streamed == ["booking"]

    def framework_object(self):
        return StateGraph(MessagesState)

    def test_attach_finds_it_by_name_and_by_object(self, registry):
        for target in (self.name, self.framework_object()):
            assert [tool.name for tool in attach(target, registry).tools] == registry.names

    async def converse(self, scene):
        port = LangGraphApproval(store=getattr(scene.gate, "store", None))
        executor = scene.executor.derive(approval=port) if scene.gate else scene.executor
        async with DefaultAsyncHttpxClient() as client:
            graph = agent(scene, executor, http_async_client=client, use_responses_api=True)
            start = graph.astream({"messages": [scene.prompt]}, THREAD, stream_mode="custom")
            streamed = [piece async for piece in start]
            while (paused := await graph.aget_state(THREAD)).next:
                answers = {}
                for pause in paused.interrupts:
                    if pause.value == SEAT:
                        answers[pause.id] = "12A"
                        continue
                    record = await port.store.get(pause.value["approval_id"])
                    answers |= port.answer(pause, await scene.gate.request(record.request))
                for _ in range(2 if scene.misuse == "repeat" else 1):
                    await graph.ainvoke(Command(resume=answers or True), paused.config)
        return streamed

    def converse_sync(self, scene):
        agent(scene, scene.executor).invoke({"messages": [scene.prompt]}, THREAD)


class TestLangGraphFormat(FormatContract):
    format = "langgraph"
