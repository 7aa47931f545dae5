from typing import Annotated

from openai import AsyncOpenAI
from semantic_kernel import Kernel
from semantic_kernel.agents import ChatCompletionAgent
from semantic_kernel.connectors.ai import FunctionChoiceBehavior
from semantic_kernel.connectors.ai.open_ai import OpenAIChatCompletion
from semantic_kernel.functions import KernelFunction, KernelPlugin, kernel_function

from agent_adapter.integrations.semantic_kernel import (
    approval_filter,
    kernel_plugin,
    semantic_kernel_meter,
)
from agent_adapter.testing import Call
from agent_adapter.testing.formats import FormatContract
from agent_adapter.testing.frameworks import FrameworkContract


def functions(registry, executor):
    return list(kernel_plugin(registry, executor=executor).functions.values())


async def wave_through(context, next):
    await next(context)


class TestSemanticKernel(FrameworkContract):
    name = "semantic_kernel"
    package = "semantic-kernel"
    has_gate = True
    unsupported = {
        "errors": "It refuses a missing or unknown argument in its own words, before any filter.",
        "image_result": "Its tool messages hold only text.",
    }
    governs = ("tools",)
    features = "The injected `Kernel`, generators"

    def own_tool(self, function):
        return KernelFunction.from_method(kernel_function(function))

    def check_features(self, play):
        async def plugins(kernel: Annotated[Kernel, {"include_in_function_choices": False}]):
            for name in kernel.plugins:
                yield f"plugin {name}"

        assert "plugin agent_adapter" in play([self.own_tool(plugins)], Call("plugins"))[1]

    def framework_object(self):
        return Kernel()

    async def converse(self, scene):
        kernel = Kernel(plugins=[KernelPlugin("agent_adapter", functions=scene.tools(functions))])
        if scene.misuse == "forge":
            kernel.add_filter("auto_function_invocation", wave_through)
        elif scene.gate is not None:
            gate = approval_filter(scene.gate, scene.registry)
            kernel.add_filter("auto_function_invocation", gate)
        async with AsyncOpenAI(base_url=scene.openai_url, api_key=scene.api_key) as client:
            service = OpenAIChatCompletion(ai_model_id=scene.model, async_client=client)
            agent = ChatCompletionAgent(
                kernel=kernel,
                service=semantic_kernel_meter(service, scene.executor)
                if scene.metered
                else service,
                function_choice_behavior=FunctionChoiceBehavior.Auto(
                    maximum_auto_invoke_attempts=10
                ),
            )
            await agent.get_response(scene.prompt)


class TestFormat(FormatContract):
    format = "semantic_kernel"
