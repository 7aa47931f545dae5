from camel.agents import ChatAgent
from camel.models import ModelFactory
from camel.models.stub_model import StubTokenCounter
from camel.toolkits import FunctionTool
from camel.types import ModelPlatformType

from agent_adapter.integrations.camel import camel_meter, camel_tools
from agent_adapter.testing import Call
from agent_adapter.testing.formats import FormatContract
from agent_adapter.testing.frameworks import FrameworkContract


def agent(scene):
    # CAMEL never closes its clients, so they keep no idle connections.
    model = ModelFactory.create(
        ModelPlatformType.OPENAI_COMPATIBLE_MODEL,
        scene.model,
        url=scene.openai_url,
        api_key=scene.api_key,
        token_counter=StubTokenCounter(),
        default_headers={"connection": "close"},
    )
    return ChatAgent(
        "You work in a shop.",
        camel_meter(model, scene.executor) if scene.metered else model,
        tools=scene.tools(camel_tools),
    )


class TestCamel(FrameworkContract):
    name = "camel"
    package = "camel-ai"
    unsupported = {
        "image_result": "It puts an image between parallel calls' results, which OpenAI refuses.",
        "ids_across_turns": "It drops the result of a call whose id it has seen before.",
    }
    governs = ("tools",)
    features = "Async tools, values in the call records"
    own_tool = FunctionTool

    def check_features(self, play):
        async def orders(status: str) -> dict:
            """List orders.

            Args:
                status: Which.
            """
            return {status: 2}

        response, _ = play([FunctionTool(orders)], Call("orders", {"status": "open"}))
        assert [call.result for call in response.info["tool_calls"]] == [{"open": 2}]

    def framework_object(self):
        return ChatAgent

    async def converse(self, scene):
        return await agent(scene).astep(scene.prompt)

    def converse_sync(self, scene):
        agent(scene).step(scene.prompt)


class TestFormat(FormatContract):
    format = "camel"
