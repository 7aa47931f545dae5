import pytest
from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.callbacks import CallbackManager
from llama_index.core.tools import FunctionTool
from llama_index.core.workflow import Context
from llama_index.llms.openai import OpenAIResponses
from openai import DefaultAsyncHttpxClient

from agent_adapter.integrations.llamaindex import llamaindex_meter, llamaindex_tools
from agent_adapter.testing import Call
from agent_adapter.testing.formats import FormatContract
from agent_adapter.testing.frameworks import FrameworkContract

# Its workflow engine inspects every attribute of an agent, which is a pydantic model.
pytestmark = pytest.mark.filterwarnings(
    "ignore::pydantic.warnings.PydanticDeprecationWarning:inspect"
)


class TestLlamaIndex(FrameworkContract):
    name = "llamaindex"
    package = "llama-index-core"
    governs = ("tools", "agent")
    features = "`Context`, `partial_params`, `return_direct`"
    own_tool = staticmethod(FunctionTool.from_defaults)

    def check_features(self, play):
        async def sign_in(ctx: Context, name: str, shop: str) -> str:
            """Sign in."""
            await ctx.store.set("customer", f"{name} at {shop}")
            return "signed in"

        async def leave(ctx: Context) -> str:
            """Leave."""
            return f"bye {await ctx.store.get('customer')}"

        tools = [
            FunctionTool.from_defaults(sign_in, partial_params={"shop": "north"}),
            FunctionTool.from_defaults(leave, return_direct=True),
        ]
        answer, _ = play(tools, Call("sign_in", {"name": "ann"}), Call("leave"))
        assert str(answer) == "bye ann at north"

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
            tools = scene.tools(llamaindex_tools)
            return await scene.agent(FunctionAgent(llm=model, tools=tools)).run(scene.prompt)


class TestLlamaIndexFormat(FormatContract):
    format = "llamaindex"
