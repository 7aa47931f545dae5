from typing import ClassVar

from smolagents import LogLevel, OpenAIModel, ToolCallingAgent

from agent_adapter.integrations.smolagents import smolagents_meter, smolagents_tools
from agent_adapter.testing.formats import FormatContract
from agent_adapter.testing.frameworks import FrameworkContract


class TestSmolagents(FrameworkContract):
    name = package = "smolagents"
    answer_tool = ("final_answer", {"answer": "All done."})
    unsupported: ClassVar = {
        "image_result": "Its agent keeps a tool's image in its state, and tells the model a name."
    }

    def framework_object(self):
        return ToolCallingAgent

    def converse_sync(self, scene):
        model = OpenAIModel(scene.model, api_base=scene.openai_url, api_key=scene.api_key)
        with model.client:
            ToolCallingAgent(
                smolagents_tools(scene.registry, executor=scene.executor),
                smolagents_meter(model, scene.executor) if scene.metered else model,
                verbosity_level=LogLevel.OFF,
            ).run(scene.prompt)


class TestSmolagentsFormat(FormatContract):
    format = "smolagents"
