import asyncio

from agents import Agent, OpenAIResponsesModel, Runner, RunState
from openai import AsyncOpenAI

from agent_adapter.integrations.openai_agents import (
    function_tools,
    openai_agents_meter,
    resolve_interruptions,
)
from agent_adapter.testing.frameworks import FrameworkContract, PauseContract


def agent_for(scene, ctx=None):
    # With no idle connections, nothing outlives the event loop.
    client = AsyncOpenAI(
        base_url=scene.openai_url, api_key=scene.api_key, default_headers={"connection": "close"}
    )
    tools = function_tools(scene.registry, executor=scene.executor, ctx=ctx)
    return Agent("shop", model=OpenAIResponsesModel(scene.model, client), tools=tools)


class TestOpenAIAgents(FrameworkContract):
    name = "openai_agents"
    package = "openai-agents"
    has_gate = pauses = True
    unsupported = {"ids_across_turns": "It ends a run whose model uses a call id again."}

    def framework_object(self):
        return Agent("shop")

    async def converse(self, scene):
        agent = agent_for(scene)
        hooks = openai_agents_meter(scene.executor) if scene.metered else None
        result = await Runner.run(agent, scene.prompt, hooks=hooks)
        while result.interruptions:
            if scene.misuse == "forge":
                state = result.to_state()
                state.approve(result.interruptions[0])
            else:
                state = await resolve_interruptions(result, scene.gate) if scene.gate else None
            if state is None:
                return
            if scene.misuse == "repeat":
                await Runner.run(agent, await RunState.from_string(agent, state.to_string()))
            result = await Runner.run(agent, state, hooks=hooks)

    def converse_sync(self, scene):
        with asyncio.Runner() as runner:
            runner.get_loop()  # the SDK would leave a loop of its own open
            Runner.run_sync(agent_for(scene), scene.prompt)


class TestPauses(PauseContract):
    def build(self, scene, ctx, user_id):
        return agent_for(scene, ctx)

    async def pause(self, agent, scene):
        return (await Runner.run(agent, scene.prompt)).to_state().to_string()

    async def resolve(self, agent, scene, saved):
        return await resolve_interruptions(await RunState.from_string(agent, saved), scene.gate)

    async def resume(self, agent, resolved):
        await Runner.run(agent, resolved)
