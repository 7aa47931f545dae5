import dspy
from pydantic import BaseModel

from agent_adapter.integrations.dspy import dspy_meter, dspy_tools
from agent_adapter.testing import Call
from agent_adapter.testing.frameworks import FrameworkContract


def build(scene, model_type):
    lm = dspy.LM(
        f"openai/{scene.model}",
        api_base=scene.openai_url,
        api_key=scene.api_key,
        cache=False,
        model_type=model_type,
    )
    tools = scene.tools(dspy_tools, media=model_type == "responses")
    agent = dspy.ReAct("question -> answer", tools)
    agent.set_lm(dspy_meter(lm, scene.executor) if scene.metered else lm)
    return agent


class TestDSPy(FrameworkContract):
    name = package = "dspy"
    answer_tool = ("submit", {"answer": "All done."})
    governs = ("tools",)
    features = "Model arguments, async tools"
    own_tool = dspy.Tool

    def check_features(self, play):
        class Query(BaseModel):
            status: str

        async def orders(query: Query) -> list[str]:
            """List orders."""
            return [f"{query.status} order"]

        _, told = play([dspy.Tool(orders)], Call("orders", {"query": {"status": "open"}}))
        assert "open order" in told

    def framework_object(self):
        return dspy.Predict("question -> answer")

    async def converse(self, scene):
        await build(scene, "responses").acall(question=scene.prompt)

    def converse_sync(self, scene):
        build(scene, "chat")(question=scene.prompt)
