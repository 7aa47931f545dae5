"""The Agents SDK's own tools and agents, under an executor."""

from __future__ import annotations

import inspect
import json
from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from typing import Any

from agents import Agent, FunctionTool, Handoff, RunContextWrapper, function_tool
from agents.agent_tool_state import get_agent_tool_state_scope, peek_agent_tool_run_result
from agents.tool import invoke_function_tool
from agents.tool_context import ToolContext as SdkContext

from agent_adapter import ToolError
from agent_adapter.authoring.calls import CURRENT, Interrupted
from agent_adapter.integrations.base import GovernedTool, Governor, Manner, override

from ._tools import Invoker, bind_context, turn_of

_FAILURE = "agent_adapter_failure"


def _value(ended: tuple[Any, bool, bool]) -> Any:
    output, has_failed, has_paused = ended
    return Interrupted() if has_paused else ToolError(str(output)) if has_failed else output


_MANNER = Manner(value=_value)


class GovernedInvoker:
    """The `on_invoke_tool` of a governed tool."""

    def __init__(self, tool: GovernedTool, original: FunctionTool) -> None:
        self.tool = tool
        is_ours = tool.stands_in and isinstance(original.on_invoke_tool, Invoker)
        self._own_rule = False if is_ours else original.needs_approval
        # A copy has an invoker of its own. The outer tool keeps the timeout.
        self._inner = copy(original)
        self._inner.timeout_seconds = None
        _watch_failures(self._inner.on_invoke_tool)

    # The SDK reads this annotation, and hands a `RunContextWrapper` no call id.
    async def __call__(self, run: SdkContext[Any], arguments: str) -> Any:
        host = CURRENT.get()

        async def proceed(passed: dict[str, Any]) -> tuple[Any, bool, bool]:
            if isinstance(self._inner.on_invoke_tool, Invoker | GovernedInvoker):
                CURRENT.set(host)  # where its own gate saw the call; the passage puts it back
            run.tool_arguments = text = json.dumps(passed)
            output = await invoke_function_tool(
                function_tool=self._inner, context=run, arguments=text
            )
            return output, vars(run).pop(_FAILURE, False), _has_paused(run)

        passage = await self.tool.call(
            proceed, arguments, bind_context(run), turn=turn_of(run.tool_call)
        )
        return passage.output[0] if passage.is_intact else passage.result.text

    async def needs_approval(
        self, run: RunContextWrapper[Any], arguments: dict[str, Any], call_id: str
    ) -> bool:
        rule = self._own_rule
        wanted = rule(run, arguments, call_id) if callable(rule) else rule
        if await wanted if inspect.isawaitable(wanted) else wanted:
            return True
        native = replace(bind_context(run), call_id=call_id)
        return await self.tool.needs_approval(arguments, native)


def _watch_failures(invoker: Any) -> None:
    """The SDK turns an exception into text inside the tool, and tells only this callback."""
    if (report := getattr(invoker, "_on_handled_error", None)) is not None:

        def note(tool: FunctionTool, error: Exception, arguments: str, run: Any) -> None:
            vars(run)[_FAILURE] = True
            report(tool, error, arguments, run)

        invoker._on_handled_error = note  # noqa: SLF001


def _has_paused(run: SdkContext[Any]) -> bool:
    """Whether the tool is an agent that has paused for an approval, and will be called again."""
    if run.tool_call is None:
        return False
    inner = peek_agent_tool_run_result(run.tool_call, scope_id=get_agent_tool_state_scope(run))
    return bool(inner and inner.interruptions)


def known_tool(
    name: str, description: str, schema: dict[str, Any] | None, governor: Governor
) -> GovernedTool:
    # The SDK has no run id, so a call takes the one that `resolve_interruptions` was given.
    return governor.tool(name, description, schema, _MANNER, stable_runs=False)


def govern_tool(tool: Any, governor: Governor) -> Any:
    """A copy of a `FunctionTool` that admits each call, and pauses for a rule's approval."""
    if inspect.isroutine(tool):
        tool = function_tool(tool)
    if not isinstance(tool, FunctionTool):
        governor.refuse(getattr(tool, "name", type(tool).__name__), "it is not a function tool")
        return tool
    if governor.covers(getattr(tool.on_invoke_tool, "tool", None)):
        return tool
    if (agent := getattr(tool, "_agent_instance", None)) is not None:
        govern_agent(agent, governor)
    governed = known_tool(tool.name, tool.description, tool.params_json_schema, governor)
    changed, invoker = copy(tool), GovernedInvoker(governed, tool)
    changed.on_invoke_tool = invoker
    if governed.is_screened or governed.spec.confirm is not False:
        changed.needs_approval = invoker.needs_approval
    return changed


def govern_agent(agent: Any, governor: Governor) -> bool:
    """Govern the tools that `agent` has at each turn, and the agents that it can hand over to."""
    if not isinstance(agent, Agent):
        return False
    if any(map(governor.covers, governors := getattr(agent, "governors", ()))):
        return True
    own_tools = type(agent).get_all_tools
    for tool in agent.tools:
        if not isinstance(tool, FunctionTool):
            govern_tool(tool, governor)

    async def get_all_tools(self: Agent[Any], *args: Any, **options: Any) -> list[Any]:
        _govern_handoffs(self, governor)
        return [govern_tool(tool, governor) for tool in await own_tools(self, *args, **options)]

    override(agent, {"get_all_tools": get_all_tools, "governors": (*governors, governor)})
    for tool in agent.tools:
        govern_tool(tool, governor)  # to find its sub-agents, and for a pause that is restored
    _govern_handoffs(agent, governor)
    return True


def _govern_handoffs(agent: Agent[Any], governor: Governor) -> None:
    for target in _targets(agent, governor):
        govern_agent(target, governor)


def _targets(agent: Agent[Any], governor: Governor) -> Iterator[Any]:
    for handoff in agent.handoffs:
        if not isinstance(handoff, Handoff):
            yield handoff
            continue
        if (known := getattr(handoff, "_agent_ref", None)) is not None:
            yield known()
        elif getattr(handoff.on_invoke_handoff, "governor", None) is not governor:
            handoff.on_invoke_handoff = _governing(handoff.on_invoke_handoff, governor)


def _governing(choose: Any, governor: Governor) -> Any:
    async def on_invoke_handoff(run: RunContextWrapper[Any], arguments: str) -> Any:
        govern_agent(agent := await choose(run, arguments), governor)
        return agent

    vars(on_invoke_handoff)["governor"] = governor
    return on_invoke_handoff
