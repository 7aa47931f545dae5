import json
from copy import deepcopy

from agno.agent import Agent, RunOutput
from agno.exceptions import RetryAgentRun
from agno.models.openai import OpenAIChat
from agno.run import RunContext
from agno.tools import tool

from agent_adapter import CallbackApproval
from agent_adapter.integrations.agno import agno_functions, agno_meter, resolve_requirements
from agent_adapter.testing import Call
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
    agent = Agent(
        model=agno_meter(model, scene.executor) if scene.metered else model,
        tools=scene.tools(agno_functions, ctx=ctx),
        user_id=user_id,
    )
    return scene.agent(agent)


class TestAgno(FrameworkContract):
    name = "agno"
    package = "agno"
    has_gate = pauses = True
    governs = ("tools", "agent")
    features = "`RunContext`, generators, `RetryAgentRun`, `stop_after_tool_call`"
    own_tool = staticmethod(tool)

    def check_features(self, play):
        @tool
        async def sign_in(name: str, run_context: RunContext) -> str:
            run_context.session_state["customer"] = name
            return "signed in"

        @tool
        def count():
            yield from ("one ", "two")

        @tool
        def check() -> str:
            raise RetryAgentRun("ids start with W")

        @tool(stop_after_tool_call=True)
        def leave(run_context: RunContext) -> str:
            return f"bye {run_context.session_state['customer']}"

        calls = Call("sign_in", {"name": "ann"}), Call("count"), Call("check"), Call("leave")
        output, told = play([sign_in, count, check, leave], *calls)
        assert "one two" in told and "ids start with W" in told
        assert output.messages[-1].content == "bye ann"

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
                break
            if scene.misuse == "repeat":
                await agent.acontinue_run(deepcopy(output))
            output = await agent.acontinue_run(output)
        return output

    def converse_sync(self, scene):
        agent_for(scene).run(scene.prompt)


class TestPauses(PauseContract):
    own_tool = staticmethod(tool)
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
