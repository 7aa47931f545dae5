"""ADK's own tools, toolsets and agents, under an executor."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import Any
from weakref import WeakKeyDictionary

from google.adk.agents import BaseAgent, LlmAgent
from google.adk.apps import App
from google.adk.runners import Runner
from google.adk.tools.agent_tool import AgentTool
from google.adk.tools.base_tool import BaseTool
from google.adk.tools.base_toolset import BaseToolset
from google.adk.tools.function_tool import FunctionTool
from google.adk.tools.tool_context import ToolContext as AdkContext

from agent_adapter.authoring.calls import Interrupted
from agent_adapter.integrations.base import GovernedTool, Governor, Manner, overridden, override

from ._tools import before_call, bind_context, response_of, turn_of

# They only add to the prompt, and the model cannot call them.
_NOT_CALLED = ("ExampleTool", "PreloadMemoryTool")
_MANNER = Manner(value=lambda ended: Interrupted() if ended[1] else ended[0])
_Run = Callable[..., Awaitable[Any]]
# The governors of the agent that is about to call a tool, which other agents may have too.
_wanted: WeakKeyDictionary[AdkContext, list[Governor]] = WeakKeyDictionary()


def _known(tool: BaseTool, governor: Governor) -> GovernedTool:
    declared = tool._get_declaration()  # noqa: SLF001
    schema: Any = declared and declared.parameters_json_schema
    if declared is not None and schema is None and declared.parameters is not None:
        schema = declared.parameters.json_schema.model_dump(
            mode="json", by_alias=True, exclude_none=True
        )
    return governor.tool(tool.name, tool.description, schema, _MANNER)


async def _governed_call(
    tool: GovernedTool, run: _Run, args: dict[str, Any], context: AdkContext
) -> Any:
    if (stopped := await before_call(tool, args, context)) is not None:
        return stopped
    native = bind_context(context)

    async def proceed(passed: dict[str, Any]) -> tuple[Any, bool]:
        output, actions = await run(args=passed, tool_context=context), context.actions
        asked = {*actions.requested_tool_confirmations, *actions.requested_auth_configs}
        return output, native.call_id in asked

    turn = turn_of(context.session.events, native.call_id)
    passage = await tool.call(proceed, args, native, turn=turn)
    return passage.output[0] if passage.is_intact else response_of(passage.result)


def _is_callable(tool: BaseTool, governor: Governor) -> bool:
    """Whether ADK runs the tool; one that the provider runs is refused."""
    if type(tool).run_async is not BaseTool.run_async:
        return True
    if not any(base.__name__ in _NOT_CALLED for base in type(tool).__mro__):
        governor.refuse(tool.name)
    return False


def govern_tool(tool: Any, governor: Governor) -> Any:
    """A governed copy of a tool, a function or a toolset."""
    if governor.covers(tool):
        return tool
    if isinstance(tool, BaseToolset):
        return _govern_toolset(tool, governor)
    original = tool if isinstance(tool, BaseTool) else FunctionTool(tool)
    if not _is_callable(original, governor):
        return original
    if isinstance(original, AgentTool):
        govern_agent(original.agent, governor)

    async def run_async(self: BaseTool, *, args: dict[str, Any], tool_context: AdkContext) -> Any:
        # By its present name, to which a toolset may have added a prefix.
        return await _governed_call(_known(self, governor), original.run_async, args, tool_context)

    return overridden(original, {"run_async": run_async, "exported": _known(original, governor)})


def _govern_toolset(toolset: BaseToolset, governor: Governor) -> BaseToolset:
    async def get_tools(self: BaseToolset, *args: Any, **options: Any) -> list[BaseTool]:
        return [govern_tool(tool, governor) for tool in await toolset.get_tools(*args, **options)]

    async def close(self: BaseToolset) -> None:
        await toolset.close()

    changed = overridden(toolset, {"get_tools": get_tools, "close": close, "exported": governor})
    vars(changed)["_cached_prefixed_tools"] = None
    return changed


class _BeforeTool:
    """An agent's last `before_tool_callback`, which sees every tool, wherever it came from."""

    def __init__(self, governor: Governor) -> None:
        self.governor = governor

    def __call__(self, tool: BaseTool, args: dict[str, Any], tool_context: AdkContext) -> None:
        if self.governor.covers(tool):
            return
        if isinstance(tool, AgentTool):
            govern_agent(tool.agent, self.governor)
        _wanted.setdefault(tool_context, []).append(self.governor)
        if not hasattr(tool, "heeds_governors"):
            override(tool, {"run_async": _heeding(type(tool).run_async), "heeds_governors": True})


def _heeding(own: _Run) -> _Run:
    async def run_async(self: BaseTool, *, args: dict[str, Any], tool_context: AdkContext) -> Any:
        if not (governors := _wanted.get(tool_context)):
            return await own(self, args=args, tool_context=tool_context)
        tool = _known(self, governors.pop())
        return await _governed_call(tool, self.run_async, args, tool_context)

    return run_async


def govern_agent(agent: Any, governor: Governor) -> bool:
    """Govern an agent, or that of an `App` or a `Runner`, with the agents under it."""
    if isinstance(agent, App | Runner):
        return govern_agent(agent.root_agent if isinstance(agent, App) else agent.agent, governor)
    if not isinstance(agent, BaseAgent):
        nodes = getattr(getattr(agent, "graph", None), "nodes", None)  # a workflow's
        for node in nodes or ():
            if isinstance(tool := getattr(node, "tool", None), BaseTool):
                node.tool = govern_tool(tool, governor)
            govern_agent(node, governor)
        return nodes is not None
    if isinstance(agent, LlmAgent) and not _add_callback(agent, governor):
        return True
    for inner in agent.sub_agents:
        govern_agent(inner, governor)
    return True


def _add_callback(agent: LlmAgent, governor: Governor) -> bool:
    """False if the agent has it already."""
    callbacks = agent.canonical_before_tool_callbacks
    if any(isinstance(c, _BeforeTool) and governor.covers(c.governor) for c in callbacks):
        return False
    if agent.code_executor is not None:
        governor.refuse("code_executor", "the code that it runs is not a tool call")
    own: list[Any] = list(filter(_is_tool, agent.tools))
    tools = [tool if isinstance(tool, BaseTool) else FunctionTool(tool) for tool in own]
    tools = [tool for tool in tools if _is_callable(tool, governor)]
    agent.before_tool_callback = [*callbacks, _BeforeTool(governor)]
    for tool in tools:
        if not hasattr(tool, "exported"):
            _known(tool, governor)  # so that a process can answer a pause before it has run
        if isinstance(tool, AgentTool):
            govern_agent(tool.agent, governor)
    return True


def _is_tool(tool: object) -> bool:
    return isinstance(tool, BaseTool) or (callable(tool) and not isinstance(tool, BaseToolset))
