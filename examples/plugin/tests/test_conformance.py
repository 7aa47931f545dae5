import tinyagent
from tinyagent_adapter import INTEGRATION, tinyagent_meter

import agent_adapter as aa
from agent_adapter.testing.frameworks import FrameworkContract


class TestTinyAgent(FrameworkContract):
    name = "tinyagent"
    package = "tinyagent-adapter"
    has_gate = True
    unsupported = {"image_result": "A tool's result is text."}

    def framework_object(self):
        return tinyagent.Agent

    def converse_sync(self, scene):
        tools = aa.attach("tinyagent", scene.registry, executor=scene.executor)
        # Its own gate lets every call through, which is what a forged approval amounts to.
        agent = tinyagent.Agent(scene.openai_url, scene.model, tools)
        if scene.gate is not None:
            agent.gate = INTEGRATION.bind_approval(scene.gate, scene.registry)
        if scene.metered:
            agent.around_model = tinyagent_meter(scene.executor)
        agent.run(scene.prompt)
