import json
from copy import deepcopy

from agno.agent import Agent, RunOutput
from agno.models.openai import OpenAIChat

from agent_adapter import CallbackApproval
from agent_adapter.integrations.agno import agno_functions, agno_meter, resolve_requirements
from agent_adapter.testing.formats import FormatContract
from agent_adapter.testing.frameworks import FrameworkContract, PauseContract


def agent_for(scene, ctx=None, user_id=None):
    # With no idle connections, nothing outlives the event loop.
    model = OpenAIChat(
        id=scene.model,
        base_url=scene.openai_url,
        api_key=scene.api_key,
        default_headers={"connection": "close"},
    )
    return Agent(
        model=agno_meter(model, scene.executor) if scene.metered else model,
        tools=agno_functions(scene.registry, executor=scene.executor, ctx=ctx),
        user_id=user_id,
    )


class TestAgno(FrameworkContract):
    name = "agno"
    package = "agno"
    has_gate = pauses = True

    def framework_object(self):
        return Agent

    async def converse(self, scene):
        agent = agent_for(scene)
        output = await agent.arun(scene.prompt)
        while output.is_paused:
            first = output.active_requirements[0]
            if scene.misuse == "forge":
                first.confirm()
            elif scene.gate or first.tool_execution.tool_args["amount"] is True:
                # Agno also pauses on invalid arguments, about which no port is asked.
                port = scene.gate or CallbackApproval(lambda request: 1 / 0)
                await resolve_requirements(output, port, scene.registry)
            else:
                return
            if scene.misuse == "repeat":
                await agent.acontinue_run(deepcopy(output))
            output = await agent.acontinue_run(output)

    def converse_sync(self, scene):
        agent_for(scene).run(scene.prompt)


class TestPauses(PauseContract):
    has_users = True

    def build(self, scene, ctx, user_id):
        return agent_for(scene, ctx, user_id)

    async def pause(self, agent, scene):
        return (await agent.arun(scene.prompt)).to_json()

    async def resolve(self, agent, scene, saved):
        output = RunOutput.from_dict(json.loads(saved))
        await resolve_requirements(output, scene.gate, scene.registry)
        return output

    async def resume(self, agent, resolved):
        await agent.acontinue_run(resolved)


class TestFormat(FormatContract):
    format = "agno"
