"""The cost of a tool-loop step, and how it grows with the history."""

import toolloop
from harness import Row, race
from subjects import ARGUMENTS, f, registry

import agent_adapter as aa


def our_loop(steps):
    tools = registry().subset(names=["f"])
    executor, ask = aa.Executor(tools), [aa.Message(role="user", content="Go")]
    calls = [{"name": "f", "arguments": ARGUMENTS, "id": f"c{n}"} for n in range(steps - 1)]
    script = [*({"tool_calls": [call]} for call in calls), "done"]

    async def run():
        replies = iter(script)

        async def reply(request):
            return next(replies)

        model = aa.CallableModel(reply)
        result = await aa.run_tool_loop(model, tools, ask, executor=executor, max_steps=steps)
        assert result.steps == steps and result.tool_results[-1].ok

    return run


def their_loop(steps):
    tool = toolloop.tool(f)
    calls = [toolloop.tool_call("f", f"c{n}", **ARGUMENTS) for n in range(steps - 1)]
    script = [*calls, toolloop.final_answer("done")]

    async def run():
        replies = iter(script)

        class Provider:
            async def complete(self, messages):
                return next(replies)

        result = await toolloop.Agent(Provider(), [tool]).run("Go", max_iterations=steps)
        assert result.output == "done"

    return run


async def rows():
    short, peer, long = await race(our_loop(100), their_loop(100), our_loop(1000))
    yield Row("A loop step, over 100", "toolloop `Agent.run`", short / 100, peer / 100, 1.0)
    yield Row("A loop step, over 1,000", "our step over 100", long / 1000, short / 100, 1.5)
