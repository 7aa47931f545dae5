from strands import Agent, ToolContext, tool
from strands.hooks import BeforeToolCallEvent
from strands.models.openai import OpenAIModel

from agent_adapter.integrations.strands import strands_approval_hook, strands_meter, strands_tools
from agent_adapter.testing import Call
from agent_adapter.testing.formats import FormatContract
from agent_adapter.testing.frameworks import FrameworkContract


def approve_natively(event: BeforeToolCallEvent):
    event.interrupt("approval")


def agent_for(scene):
    client = {"base_url": scene.openai_url, "api_key": scene.api_key}
    agent = Agent(
        OpenAIModel(client_args=client, model_id=scene.model),
        tools=scene.tools(strands_tools),
        hooks=[strands_approval_hook(scene.gate, scene.registry)] if scene.gate else [],
        plugins=[strands_meter(scene.executor)] if scene.metered else [],
        callback_handler=None,
    )
    return scene.agent(agent)


class TestStrands(FrameworkContract):
    name = "strands"
    package = "strands-agents"
    has_gate = True
    governs = ("tools", "agent")
    features = "`ToolContext`, streaming, interrupts, error results"
    own_tool = staticmethod(tool)

    def check_features(self, play):
        @tool(context=True)
        async def book(flight: str, tool_context: ToolContext):
            """Book a flight."""
            answer = tool_context.interrupt("seat")
            yield "booking"
            yield f"{flight} is {answer} for {tool_context.agent.name}"

        @tool
        def check() -> dict:
            """Check."""
            return {"status": "error", "content": [{"text": "ids start with W"}]}

        streamed, told = play([book, check], Call("check"), Call("book", {"flight": "F1"}))
        assert "F1 is approved for Strands Agents" in told and "ids start with W" in told
        assert "booking" in streamed

    def framework_object(self):
        return Agent

    async def converse(self, scene):
        agent = agent_for(scene)
        if scene.misuse == "forge":
            agent.add_hook(approve_natively)
        result = await agent.invoke_async(scene.prompt)
        for interrupt in result.interrupts or ():
            answer = {"interruptId": interrupt.id, "response": "approved"}
            events = [e async for e in agent.stream_async([{"interruptResponse": answer}])]
            return [e["tool_stream_event"]["data"] for e in events if "tool_stream_event" in e]
        return None

    def converse_sync(self, scene):
        agent_for(scene)(scene.prompt)


class TestFormat(FormatContract):
    format = "strands"
