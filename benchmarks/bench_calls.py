"""The cost of one tool call, and of defining tools."""

import json

import agents
from agents.tool_context import ToolContext
from harness import Row, race
from pydantic_ai import FunctionToolset, RunContext, RunUsage, Tool
from pydantic_ai.messages import ToolCallPart
from pydantic_ai.models.test import TestModel
from pydantic_ai.tool_manager import ToolManager
from subjects import ARGUMENTS, equipped, f, f_sync, registry

import agent_adapter as aa

PYDANTIC_AI = "Pydantic AI `ToolManager.handle_call`"


async def rows():
    plain, full = aa.Executor(registry()), equipped()
    context = RunContext(deps=None, model=TestModel(), usage=RunUsage())
    manager = await ToolManager(FunctionToolset([f])).for_run_step(context)
    part = ToolCallPart("f", ARGUMENTS, "c1")
    assert await manager.handle_call(part) == await plain.run("f", ARGUMENTS) == "x"
    bare, loaded, peer = await race(
        lambda: plain.run("f", ARGUMENTS),
        lambda: full.run("f", ARGUMENTS),
        lambda: manager.handle_call(part),
        calls=2000,
    )
    yield Row("`executor.run`", PYDANTIC_AI, bare, peer, 0.25)
    yield Row("With 3 hooks, a ledger and an `EventLog`", PYDANTIC_AI, loaded, peer, 0.5)

    tool, text = agents.function_tool(f_sync), json.dumps(ARGUMENTS)
    theirs = ToolContext(None, tool_name="f_sync", tool_call_id="c1", tool_arguments=text)
    assert await tool.on_invoke_tool(theirs, text) == await plain.run("f_sync", text) == "x"
    times = await race(
        lambda: plain.run("f_sync", text), lambda: tool.on_invoke_tool(theirs, text), calls=500
    )
    yield Row("A sync tool, in a thread", "OpenAI Agents `on_invoke_tool`", *times, 0.9)

    async def define_ours():
        tools = aa.Registry()
        return [tools.wrap(func).tool_def() for func in _distinct_functions()]

    async def define_theirs():
        return [Tool(func).tool_def for func in _distinct_functions()]

    times = [time / 1000 for time in await race(define_ours, define_theirs, rounds=3)]
    yield Row("Define 1,000 tools and render them", "Pydantic AI `Tool`", *times, 0.4, "ms")


def _distinct_functions():
    # Other parameter names each time, so that no cache of signatures can help either side.
    source = 'async def f{0}(a{0}: int, b: str, c: float = 1.0) -> str:\n    "Repeat a text."\n'
    scope = {"__name__": __name__}
    exec("".join(source.format(number) for number in range(1000)), scope)
    return [scope[f"f{number}"] for number in range(1000)]
