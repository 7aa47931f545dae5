from typing import ClassVar

from smolagents import LogLevel, OpenAIModel, Tool, ToolCallingAgent, tool

from agent_adapter.integrations.smolagents import smolagents_meter, smolagents_tools
from agent_adapter.testing import Call
from agent_adapter.testing.formats import FormatContract
from agent_adapter.testing.frameworks import FrameworkContract


class TestSmolagents(FrameworkContract):
    name = package = "smolagents"
    answer_tool = ("final_answer", {"answer": "All done."})
    unsupported: ClassVar = {
        "image_result": "Its agent keeps a tool's image in its state, and tells the model a name."
    }
    governs = ("tools",)
    features = "`Tool` subclasses with `setup`"
    own_tool = staticmethod(tool)

    def check_features(self, play):
        class Greeter(Tool):
            name, description, output_type = "greet", "Greet.", "string"
            inputs: ClassVar = {"name": {"type": "string", "description": "Whom."}}

            def setup(self):
                self.greeting, self.is_initialized = "hello", True

            def forward(self, name):
                return f"{self.greeting} {name}"

        assert "hello ann" in play([Greeter()], Call("greet", {"name": "ann"}))[1]

    def framework_object(self):
        return ToolCallingAgent

    def converse_sync(self, scene):
        model = OpenAIModel(scene.model, api_base=scene.openai_url, api_key=scene.api_key)
        with model.client:
            ToolCallingAgent(
                scene.tools(smolagents_tools),
                smolagents_meter(model, scene.executor) if scene.metered else model,
                verbosity_level=LogLevel.OFF,
            ).run(scene.prompt)


class TestSmolagentsFormat(FormatContract):
    format = "smolagents"
