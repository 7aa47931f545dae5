"""Strands' own tools and agents, under an executor."""

from __future__ import annotations

import inspect
from collections.abc import Mapping, Sequence
from contextlib import aclosing
from typing import Any

from strands import Agent
from strands import tool as as_tool
from strands.hooks import BeforeToolCallEvent
from strands.interrupt import InterruptException
from strands.tools import ToolProvider
from strands.types.tools import AgentTool, ToolGenerator, ToolResult, ToolUse

from agent_adapter import ToolError
from agent_adapter.authoring.calls import Interrupted
from agent_adapter.integrations.base import Governor, Manner, by_name, overridden

from ._tools import context_of, turn_of

_AFTER_EVERY_HOOK = 1_000_000


def _is_output(event: Any) -> bool:
    names = ("tool_result", "interrupts")
    is_result = isinstance(event, Mapping) and event.keys() >= {"status", "content"}
    return is_result or any(hasattr(event, name) for name in names)


def _value(event: Any) -> Any:
    if hasattr(event, "interrupts"):
        return Interrupted()
    if not _is_output(event):  # the value of a direct call
        return event
    if (crash := getattr(event, "exception", None)) is not None:
        return crash
    result = getattr(event, "tool_result", event)
    parts = [block.get("text", block.get("json", block)) for block in result["content"]]
    value = parts[0] if len(parts) == 1 else parts
    return ToolError(str(value)) if result["status"] == "error" else value


_MANNER = Manner(value=_value, interrupts=(InterruptException,))


class _Provider(ToolProvider):
    def __init__(self, provider: ToolProvider, governor: Governor) -> None:
        self._provider, self.exported = provider, governor

    async def load_tools(self, **options: Any) -> Sequence[AgentTool]:
        return [govern_tool(t, self.exported) for t in await self._provider.load_tools(**options)]

    def add_consumer(self, consumer_id: Any, **options: Any) -> None:
        self._provider.add_consumer(consumer_id, **options)

    def remove_consumer(self, consumer_id: Any, **options: Any) -> None:
        self._provider.remove_consumer(consumer_id, **options)


def govern_tool(tool: Any, governor: Governor) -> Any:
    """A governed copy of a tool, a function, an agent as a tool, or a provider of tools."""
    if governor.covers(tool):
        return tool
    if isinstance(tool, ToolProvider):
        return _Provider(tool, governor)
    original: Any = tool.as_tool() if isinstance(tool, Agent) else tool
    original = as_tool(original) if inspect.isfunction(tool) or inspect.ismethod(tool) else original
    if not isinstance(original, AgentTool):
        name = getattr(tool, "__name__", str(tool))
        governor.refuse(name, "only an agent can load it, so govern the agent")
        return tool
    govern_agent(getattr(original, "agent", None), governor)
    spec = original.tool_spec
    schema = spec["inputSchema"].get("json", spec["inputSchema"])
    governed = governor.tool(original.tool_name, spec.get("description"), schema, _MANNER)

    async def stream(
        self: AgentTool, tool_use: ToolUse, invocation_state: dict[str, Any], **options: Any
    ) -> ToolGenerator:
        native = context_of(invocation_state, call_id := tool_use["toolUseId"])
        passage = await governed.admit(tool_use["input"], native, turn=turn_of(invocation_state))
        if passage.may_run:
            admitted: ToolUse = {**tool_use, "input": passage.arguments}
            events = original.stream(admitted, invocation_state, **options)
            async with aclosing(passage.stream(events, _is_output)) as pieces:
                async for piece in pieces:
                    yield piece
        if passage.is_intact and _is_output(passage.output):
            yield passage.output
            return
        text, is_ok = passage.result.text, passage.result.ok
        status: Any = "success" if is_ok else "error"
        yield ToolResult(toolUseId=call_id, status=status, content=[{"text": text}])

    def call(self: AgentTool, /, *args: Any, **kwargs: Any) -> Any:
        function: Any = original
        arguments = by_name(schema.get("properties", ()), args, kwargs)
        return governed.direct(lambda passed: function(**passed), arguments, function.__wrapped__)

    direct = {"__call__": call} if callable(original) else {}
    return overridden(original, {"stream": stream, "exported": governed, **direct})


def govern_agent(agent: Any, governor: Governor) -> bool:
    """Add a hook that governs whichever tool is about to run; for a graph or a swarm, to each."""
    if isinstance(nodes := getattr(agent, "nodes", None), Mapping):
        for name, node in nodes.items():
            if not govern_agent(node.executor, governor):
                governor.refuse(name, "it is not a Strands agent")
        return True
    if not isinstance(agent, Agent):
        return False
    if any(map(governor.covers, governors := vars(agent).setdefault("governors", []))):
        return True
    governors.append(governor)

    def select(event: BeforeToolCallEvent) -> None:
        # An earlier hook may have renamed the call, which Strands would then look up itself.
        tool, name = event.selected_tool, event.tool_use["name"]
        if tool is None or tool.tool_name != name:
            registry = agent.tool_registry
            named = registry.dynamic_tools.get(name) or registry.registry.get(name)
            is_own_choice = tool is not None and tool is not registry.registry.get(tool.tool_name)
            tool = tool if is_own_choice else named or tool
        if tool is not None and tool.tool_type != "structured_output":
            event.selected_tool = govern_tool(tool, governor)

    agent.hooks.add_callback(BeforeToolCallEvent, select, order=_AFTER_EVERY_HOOK)
    return True
