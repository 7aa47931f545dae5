from langchain.agents import create_agent
from langchain_core.messages import HumanMessage
from langchain_openai import ChatOpenAI
from openai import DefaultAsyncHttpxClient

from agent_adapter.integrations.langchain import langchain_meter, structured_tools
from agent_adapter.testing.formats import FormatContract
from agent_adapter.testing.frameworks import FrameworkContract

NOT_OUR_GATE = "Its human-in-the-loop middleware is not connected: the executor's port decides."


def agent(scene, **options):
    model = ChatOpenAI(
        model=scene.model,
        base_url=scene.openai_url,
        api_key=scene.api_key,
        callbacks=[langchain_meter(scene.executor)] if scene.metered else [],
        **options,
    )
    media = model.use_responses_api is True
    tools = structured_tools(scene.registry, executor=scene.executor, media=media)
    return create_agent(model, tools)


class TestLangChain(FrameworkContract):
    name = "langchain"
    package = "langchain-core"
    unsupported = dict.fromkeys(["forged_approval", "resumed_twice"], NOT_OUR_GATE)

    def framework_object(self):
        return HumanMessage("Hello")

    async def converse(self, scene):
        async with DefaultAsyncHttpxClient() as client:
            graph = agent(scene, http_async_client=client, use_responses_api=True)
            await graph.ainvoke({"messages": [scene.prompt]})

    def converse_sync(self, scene):
        agent(scene).invoke({"messages": [scene.prompt]})


class TestLangChainFormat(FormatContract):
    format = "langchain"
