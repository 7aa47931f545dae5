from openai import AsyncOpenAI
from pydantic_ai import Agent, DeferredToolRequests
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from agent_adapter.integrations.pydantic_ai import (
    pydantic_ai_meter,
    pydantic_ai_tools,
    resolve_deferred,
)
from agent_adapter.testing.frameworks import FrameworkContract


class TestPydanticAI(FrameworkContract):
    name = "pydantic_ai"
    package = "pydantic-ai-slim"
    has_gate = pauses = True

    def framework_object(self):
        return Agent()

    async def converse(self, scene):
        async with AsyncOpenAI(base_url=scene.openai_url, api_key=scene.api_key) as client:
            agent = Agent(
                OpenAIChatModel(scene.model, provider=OpenAIProvider(openai_client=client)),
                tools=pydantic_ai_tools(scene.registry, executor=scene.executor),
                capabilities=[pydantic_ai_meter(scene.executor)] if scene.metered else [],
                output_type=[str, DeferredToolRequests],
            )
            result = await agent.run(scene.prompt)
            while isinstance(result.output, DeferredToolRequests):
                if scene.misuse == "forge":
                    answers = result.output.build_results(approve_all=True)
                elif scene.gate is None:
                    return
                else:
                    answers = await resolve_deferred(result.output, scene.gate)
                history = result.all_messages()
                for _ in range(2 if scene.misuse == "repeat" else 1):
                    result = await agent.run(message_history=history, deferred_tool_results=answers)
