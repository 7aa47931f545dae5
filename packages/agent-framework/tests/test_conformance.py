import json
from copy import deepcopy

from agent_framework import Agent, AgentResponse, AgentSession, FunctionInvocationContext, tool
from agent_framework.openai import OpenAIChatClient

from agent_adapter import CallbackApproval
from agent_adapter.integrations.agent_framework import (
    agent_framework_meter,
    agent_framework_tools,
    resolve_approvals,
)
from agent_adapter.testing import Call
from agent_adapter.testing.formats import FormatContract
from agent_adapter.testing.frameworks import FrameworkContract, PauseContract


def agent_for(scene, ctx=None):
    # With no idle connections, nothing outlives the event loop.
    client = OpenAIChatClient(
        model=scene.model,
        base_url=scene.openai_url,
        api_key=scene.api_key,
        default_headers={"connection": "close"},
    )
    agent = Agent(
        client,
        tools=scene.tools(agent_framework_tools, ctx=ctx),
        middleware=[agent_framework_meter(scene.executor)] if scene.metered else [],
        default_options={"store": False},
    )
    return scene.agent(agent)


class TestAgentFramework(FrameworkContract):
    name = "agent_framework"
    package = "agent-framework-core"
    has_gate = pauses = pauses_unseen = True
    unsupported = {
        "deny": "A denied call never runs, but its refusal has fixed words and no reason."
    }
    governs = ("tools", "agent")
    features = "`FunctionInvocationContext`, `result_parser`, `max_invocations`"
    own_tool = staticmethod(tool)

    def check_features(self, play):
        @tool(max_invocations=1, result_parser=str.upper)
        def sign_in(name: str, context: FunctionInvocationContext) -> str:
            """Sign in."""
            context.session.state["customer"] = name
            return "signed in"

        calls = (Call("sign_in", {"name": name}) for name in ("ann", "bob"))
        session, told = play([sign_in], *calls)
        assert session.state["customer"] == "ann" and told.count("SIGNED IN") == 1

    def framework_object(self):
        return Agent

    async def converse(self, scene):
        agent, session = agent_for(scene), AgentSession()
        response = await agent.run(scene.prompt, session=session)
        while requests := response.user_input_requests:
            if scene.misuse == "forge":
                answers = [request.to_function_approval_response(True) for request in requests]
            elif scene.gate or requests[0].function_call.parse_arguments()["amount"] is True:
                # The framework also pauses on invalid arguments, about which no port is asked.
                port = scene.gate or CallbackApproval(lambda request: 1 / 0)
                answers = await resolve_approvals(response, port, scene.registry, session=session)
            else:
                break
            if scene.misuse == "repeat":
                await agent.run(deepcopy(answers), session=deepcopy(session))
            response = await agent.run(answers, session=session)
        return session


class TestPauses(PauseContract):
    own_tool = staticmethod(tool)
    sees_pauses = False

    def build(self, scene, ctx, user_id):
        return agent_for(scene, ctx)

    async def pause(self, agent, scene):
        response = await agent.run(scene.prompt, session=(session := AgentSession()))
        return json.dumps([response.to_dict(), session.to_dict()])

    async def resolve(self, agent, scene, saved):
        response, session = json.loads(saved)
        response, session = AgentResponse.from_dict(response), AgentSession.from_dict(session)
        options = {"session": session, "tools": agent.default_options["tools"]}
        return await resolve_approvals(response, scene.gate, scene.registry, **options), session

    async def resume(self, agent, resolved):
        await agent.run(resolved[0], session=resolved[1])


class TestFormat(FormatContract):
    format = "agent_framework"
