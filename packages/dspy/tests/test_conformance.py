import dspy

from agent_adapter.integrations.dspy import dspy_meter, dspy_tools
from agent_adapter.testing.frameworks import FrameworkContract


def build(scene, model_type):
    lm = dspy.LM(
        f"openai/{scene.model}",
        api_base=scene.openai_url,
        api_key=scene.api_key,
        cache=False,
        model_type=model_type,
    )
    tools = dspy_tools(scene.registry, executor=scene.executor, media=model_type == "responses")
    agent = dspy.ReAct("question -> answer", tools)
    agent.set_lm(dspy_meter(lm, scene.executor) if scene.metered else lm)
    return agent


class TestDSPy(FrameworkContract):
    name = package = "dspy"
    answer_tool = ("submit", {"answer": "All done."})

    def framework_object(self):
        return dspy.Predict("question -> answer")

    async def converse(self, scene):
        await build(scene, "responses").acall(question=scene.prompt)

    def converse_sync(self, scene):
        build(scene, "chat")(question=scene.prompt)
