import pytest
from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.callbacks import CallbackManager
from llama_index.llms.openai import OpenAIResponses
from openai import DefaultAsyncHttpxClient

from agent_adapter.integrations.llamaindex import llamaindex_meter, llamaindex_tools
from agent_adapter.testing.formats import FormatContract
from agent_adapter.testing.frameworks import FrameworkContract

# Its workflow engine inspects every attribute of an agent, which is a pydantic model.
pytestmark = pytest.mark.filterwarnings(
    "ignore::pydantic.warnings.PydanticDeprecationWarning:inspect"
)


class TestLlamaIndex(FrameworkContract):
    name = "llamaindex"
    package = "llama-index-core"

    def framework_object(self):
        return FunctionAgent

    async def converse(self, scene):
        meters = [llamaindex_meter(scene.executor)] if scene.metered else []
        async with DefaultAsyncHttpxClient() as client:
            model = OpenAIResponses(
                model=scene.model,
                api_base=scene.openai_url,
                api_key=scene.api_key,
                async_http_client=client,
                callback_manager=CallbackManager(meters),
            )
            tools = llamaindex_tools(scene.registry, executor=scene.executor)
            await FunctionAgent(llm=model, tools=tools).run(scene.prompt)


class TestLlamaIndexFormat(FormatContract):
    format = "llamaindex"
