from ag2 import Agent, Context, tool
from ag2.config import OpenAIConfig
from ag2.events import ToolResult
from ag2.middleware import approval_required

from agent_adapter.integrations.ag2 import ag2_meter, ag2_tools
from agent_adapter.testing import Call
from agent_adapter.testing.formats import FormatContract
from agent_adapter.testing.frameworks import FrameworkContract


class TestAG2(FrameworkContract):
    name = "ag2"
    package = "ag2"
    has_gate = True
    governs = ("tools",)
    features = "`Context`, final results"
    own_tool = staticmethod(tool)

    def check_features(self, play):
        @tool
        def sign_in(name: str, context: Context) -> str:
            context.variables["customer"] = name
            return "signed in"

        @tool
        def leave(context: Context) -> ToolResult:
            return ToolResult(f"bye {context.variables['customer']}", final=True)

        reply, _ = play([sign_in, leave], Call("sign_in", {"name": "ann"}), Call("leave"))
        assert reply.body == "bye ann"

    def framework_object(self):
        return Agent

    async def converse(self, scene):
        own_gate = [approval_required()] if scene.misuse == "forge" else []
        # AG2 never closes its client; with no idle connections, nothing outlives the event loop.
        config = OpenAIConfig(
            scene.model,
            api_key=scene.api_key,
            base_url=scene.openai_url,
            default_headers={"connection": "close"},
        )
        agent = Agent(
            "clerk",
            config=config,
            tools=scene.tools(ag2_tools, approval=scene.gate, middleware=own_gate),
            middleware=[ag2_meter(scene.executor)] if scene.metered else [],
            hitl_hook=lambda event: "y",
        )
        return await agent.ask(scene.prompt)


class TestFormat(FormatContract):
    format = "ag2"
    has_system_messages = False
