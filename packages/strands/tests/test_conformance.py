from strands import Agent
from strands.hooks import BeforeToolCallEvent
from strands.models.openai import OpenAIModel

from agent_adapter.integrations.strands import strands_approval_hook, strands_meter, strands_tools
from agent_adapter.testing.formats import FormatContract
from agent_adapter.testing.frameworks import FrameworkContract


def approve_natively(event: BeforeToolCallEvent):
    event.interrupt("approval")


def agent_for(scene):
    client = {"base_url": scene.openai_url, "api_key": scene.api_key}
    return Agent(
        OpenAIModel(client_args=client, model_id=scene.model),
        tools=strands_tools(scene.registry, executor=scene.executor),
        hooks=[strands_approval_hook(scene.gate, scene.registry)] if scene.gate else [],
        plugins=[strands_meter(scene.executor)] if scene.metered else [],
        callback_handler=None,
    )


class TestStrands(FrameworkContract):
    name = "strands"
    package = "strands-agents"
    has_gate = True

    def framework_object(self):
        return Agent

    async def converse(self, scene):
        agent = agent_for(scene)
        if scene.misuse == "forge":
            agent.add_hook(approve_natively)
        result = await agent.invoke_async(scene.prompt)
        for interrupt in result.interrupts or ():
            answer = {"interruptId": interrupt.id, "response": "approved"}
            await agent.invoke_async([{"interruptResponse": answer}])

    def converse_sync(self, scene):
        agent_for(scene)(scene.prompt)


class TestFormat(FormatContract):
    format = "strands"
