import asyncio

from agents import Agent, OpenAIResponsesModel, RunContextWrapper, Runner, RunState, function_tool
from openai import AsyncOpenAI

from agent_adapter.integrations.openai_agents import (
    function_tools,
    openai_agents_meter,
    resolve_interruptions,
)
from agent_adapter.testing import Call
from agent_adapter.testing.frameworks import FrameworkContract, PauseContract


def agent_for(scene, ctx=None):
    # With no idle connections, nothing outlives the event loop.
    client = AsyncOpenAI(
        base_url=scene.openai_url, api_key=scene.api_key, default_headers={"connection": "close"}
    )
    tools = scene.tools(function_tools, ctx=ctx)
    return scene.agent(Agent("shop", model=OpenAIResponsesModel(scene.model, client), tools=tools))


class TestOpenAIAgents(FrameworkContract):
    name = "openai_agents"
    package = "openai-agents"
    has_gate = pauses = True
    unsupported = {"ids_across_turns": "It ends a run whose model uses a call id again."}
    governs = ("tools", "agent")
    features = "The run's context, `failure_error_function`, timeouts"
    own_tool = staticmethod(function_tool)

    def check_features(self, play):
        @function_tool
        def orders(run: RunContextWrapper[dict], status: str) -> str:
            return f"{status} orders of {run.context['customer']}"

        @function_tool(failure_error_function=lambda run, error: f"try again: {error}")
        def check() -> str:
            raise ValueError("ids start with W")

        @function_tool(timeout=0.05)
        async def wait() -> str:
            await asyncio.Event().wait()

        calls = Call("orders", {"status": "open"}), Call("check"), Call("wait")
        _, told = play([orders, check, wait], *calls)
        assert "open orders of ann" in told and "try again: ids start with W" in told
        assert "timed out" in told

    def framework_object(self):
        return Agent("shop")

    async def converse(self, scene):
        agent = agent_for(scene)
        hooks = openai_agents_meter(scene.executor) if scene.metered else None
        result = await Runner.run(agent, scene.prompt, hooks=hooks, context={"customer": "ann"})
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
    own_tool = staticmethod(function_tool)

    def build(self, scene, ctx, user_id):
        return agent_for(scene, ctx)

    async def pause(self, agent, scene):
        return (await Runner.run(agent, scene.prompt)).to_state().to_string()

    async def resolve(self, agent, scene, saved):
        return await resolve_interruptions(await RunState.from_string(agent, saved), scene.gate)

    async def resume(self, agent, resolved):
        await Runner.run(agent, resolved)
