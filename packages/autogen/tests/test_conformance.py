from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.tools import AgentTool
from autogen_core import CancellationToken
from autogen_core.tools import FunctionTool
from autogen_ext.models.openai import OpenAIChatCompletionClient
from autogen_ext.models.replay import ReplayChatCompletionClient

from agent_adapter.integrations.autogen import autogen_meter, autogen_tools
from agent_adapter.testing import Call
from agent_adapter.testing.formats import FormatContract
from agent_adapter.testing.frameworks import FrameworkContract


class TestAutoGen(FrameworkContract):
    name = "autogen"
    package = "autogen-core"
    unsupported = {"image_result": "Its tool results hold only text."}
    governs = ("tools",)
    features = "`CancellationToken`, streaming tools"

    def own_tool(self, function):
        return FunctionTool(function, function.__doc__)

    def check_features(self, play):
        async def check(cancellation_token: CancellationToken) -> str:
            return f"cancelled: {cancellation_token.is_cancelled()}"

        expert = AgentTool(AssistantAgent("expert", ReplayChatCompletionClient(["it is blue"])))
        tools = [FunctionTool(check, "Check."), expert]
        result, told = play(tools, Call("check"), Call("expert", {"task": "Colour?"}))
        assert "cancelled: False" in told and "it is blue" in told
        assert any(message.source == "expert" for message in result.messages)

    def framework_object(self):
        return AssistantAgent

    async def converse(self, scene):
        client = OpenAIChatCompletionClient(
            model="gpt-4o-mini-2024-07-18", base_url=scene.openai_url, api_key=scene.api_key
        )
        agent = AssistantAgent(
            "clerk",
            autogen_meter(client, scene.executor) if scene.metered else client,
            tools=scene.tools(autogen_tools),
            max_tool_iterations=10,
        )
        try:
            return await agent.run(task=scene.prompt)
        finally:
            await client.close()


class TestFormat(FormatContract):
    format = "autogen"
