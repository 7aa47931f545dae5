from openai import AsyncOpenAI
from pydantic import BaseModel, TypeAdapter
from pydantic_ai import (
    Agent,
    DeferredToolRequests,
    ModelMessage,
    ModelRetry,
    RunContext,
    Tool,
    ToolReturn,
)
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from agent_adapter.integrations.pydantic_ai import (
    pydantic_ai_meter,
    pydantic_ai_tools,
    resolve_deferred,
)
from agent_adapter.testing import Call
from agent_adapter.testing.formats import FormatContract
from agent_adapter.testing.frameworks import FrameworkContract, PauseContract

SAVED = TypeAdapter(tuple[DeferredToolRequests, list[ModelMessage]])


class TestPydanticAI(FrameworkContract):
    name = "pydantic_ai"
    package = "pydantic-ai-slim"
    has_gate = pauses = True
    governs = ("tools", "agent")
    features = "`RunContext`, model arguments, `ToolReturn`, `ModelRetry`"
    own_tool = Tool

    def check_features(self, play):
        class Query(BaseModel):
            status: str

        def orders(run: RunContext[str], query: Query) -> ToolReturn:
            return ToolReturn(f"{query.status} orders of {run.deps}", metadata="for the host")

        def check(run: RunContext[str]) -> str:
            if not run.retry:
                raise ModelRetry("ids start with W")
            return "checked on a retry"

        calls = Call("orders", {"status": "open"}), Call("check"), Call("check")
        result, told = play([Tool(orders), Tool(check)], *calls)
        parts = [part for message in result.all_messages() for part in message.parts]
        assert "open orders of ann" in told and "ids start with W" in told
        assert "for the host" in [p.metadata for p in parts if p.part_kind == "tool-return"]
        assert "checked on a retry" in told

    def framework_object(self):
        return Agent()

    async def converse(self, scene):
        async with AsyncOpenAI(base_url=scene.openai_url, api_key=scene.api_key) as client:
            agent = Agent(
                OpenAIChatModel(scene.model, provider=OpenAIProvider(openai_client=client)),
                tools=scene.tools(pydantic_ai_tools),
                capabilities=[pydantic_ai_meter(scene.executor)] if scene.metered else [],
                output_type=[str, DeferredToolRequests],
            )
            result = await scene.agent(agent).run(scene.prompt, deps="ann")
            while isinstance(result.output, DeferredToolRequests):
                if scene.misuse == "forge":
                    answers = result.output.build_results(approve_all=True)
                elif scene.gate is None:
                    return None
                else:
                    answers = await resolve_deferred(result.output, scene.gate)
                history = result.all_messages()
                for _ in range(2 if scene.misuse == "repeat" else 1):
                    result = await agent.run(message_history=history, deferred_tool_results=answers)
        return result


class TestPauses(PauseContract):
    own_tool = staticmethod(Tool)

    def build(self, scene, ctx, user_id):
        # With no idle connections, nothing outlives the event loop.
        client = AsyncOpenAI(
            base_url=scene.openai_url,
            api_key=scene.api_key,
            default_headers={"connection": "close"},
        )
        agent = Agent(
            OpenAIChatModel(scene.model, provider=OpenAIProvider(openai_client=client)),
            tools=scene.tools(pydantic_ai_tools, ctx=ctx),
            output_type=[str, DeferredToolRequests],
        )
        return scene.agent(agent)

    async def pause(self, agent, scene):
        result = await agent.run(scene.prompt)
        return SAVED.dump_json((result.output, result.all_messages())).decode()

    async def resolve(self, agent, scene, saved):
        requests, history = SAVED.validate_json(saved)
        return await resolve_deferred(requests, scene.gate), history

    async def resume(self, agent, resolved):
        await agent.run(deferred_tool_results=resolved[0], message_history=resolved[1])


class TestFormat(FormatContract):
    format = "pydantic_ai"
