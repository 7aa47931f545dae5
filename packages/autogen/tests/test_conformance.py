from autogen_agentchat.agents import AssistantAgent
from autogen_ext.models.openai import OpenAIChatCompletionClient

from agent_adapter.integrations.autogen import autogen_meter, autogen_tools
from agent_adapter.testing.formats import FormatContract
from agent_adapter.testing.frameworks import FrameworkContract


class TestAutoGen(FrameworkContract):
    name = "autogen"
    package = "autogen-core"
    unsupported = {"image_result": "Its tool results hold only text."}

    def framework_object(self):
        return AssistantAgent

    async def converse(self, scene):
        client = OpenAIChatCompletionClient(
            model="gpt-4o-mini-2024-07-18", base_url=scene.openai_url, api_key=scene.api_key
        )
        agent = AssistantAgent(
            "clerk",
            autogen_meter(client, scene.executor) if scene.metered else client,
            tools=autogen_tools(scene.registry, executor=scene.executor),
            max_tool_iterations=10,
        )
        try:
            await agent.run(task=scene.prompt)
        finally:
            await client.close()


class TestFormat(FormatContract):
    format = "autogen"
