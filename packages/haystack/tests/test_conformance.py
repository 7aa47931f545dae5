from haystack.components.agents import Agent
from haystack.components.generators.chat import OpenAIChatGenerator, OpenAIResponsesChatGenerator
from haystack.dataclasses import ChatMessage
from haystack.hooks.human_in_the_loop import ConfirmationHook, ToolExecutionDecision
from haystack.tools import create_tool_from_function
from haystack.utils import Secret

from agent_adapter.integrations.haystack import confirmation_hook, haystack_meter, haystack_tools
from agent_adapter.testing import Call
from agent_adapter.testing.formats import FormatContract
from agent_adapter.testing.frameworks import FrameworkContract


class SayYes:
    async def run_async(self, *, tool_name, tool_params, tool_call_id, **others):
        return ToolExecutionDecision(tool_name, True, tool_call_id, final_tool_params=tool_params)


def build(scene, kind):
    key = Secret.from_token(scene.api_key)
    model = kind(api_key=key, model=scene.model, api_base_url=scene.openai_url)
    hooks = [confirmation_hook(scene.gate, scene.registry)] if scene.gate else []
    if scene.misuse == "forge":
        hooks = [ConfirmationHook({"refund": SayYes()})]
    media = kind is OpenAIResponsesChatGenerator
    return Agent(
        chat_generator=haystack_meter(model, scene.executor) if scene.metered else model,
        tools=scene.tools(haystack_tools, media=media),
        state_schema={"customer": {"type": str}},
        hooks={"before_tool": hooks},
    )


class TestHaystack(FrameworkContract):
    name = "haystack"
    package = "haystack-ai"
    has_gate = True
    governs = ("tools",)
    features = "`inputs_from_state`, `outputs_to_state`, `outputs_to_string`"
    own_tool = staticmethod(create_tool_from_function)

    def check_features(self, play):
        def sign_in(name: str, history: list) -> dict:
            """Sign in."""
            return {"customer": name, "said": f"after {len(history)} messages"}

        tool = create_tool_from_function(
            sign_in,
            inputs_from_state={"messages": "history"},
            outputs_to_state={"customer": {"source": "customer"}},
            outputs_to_string={"source": "said"},
        )
        state, told = play([tool], Call("sign_in", {"name": "ann"}))
        assert state["customer"] == "ann" and "after 2 messages" in told and "ann" not in told

    def framework_object(self):
        return Agent

    async def converse(self, scene):
        agent = build(scene, OpenAIResponsesChatGenerator)
        try:
            return await agent.run_async([ChatMessage.from_user(scene.prompt)])
        finally:
            await agent.close_async()

    def converse_sync(self, scene):
        agent = build(scene, OpenAIChatGenerator)
        try:
            agent.run([ChatMessage.from_user(scene.prompt)])
        finally:
            agent.close()


class TestHaystackFormat(FormatContract):
    format = "haystack"
