"""Pydantic AI's own tools, toolsets and agents, under an executor."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

from pydantic_ai import (
    AbstractToolset,
    ApprovalRequired,
    CallDeferred,
    FunctionToolset,
    ModelRetry,
    RunContext,
    Tool,
    ToolReturn,
    WrapperToolset,
    exceptions,
)
from pydantic_ai.agent import AbstractAgent
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.native_tools import AbstractNativeTool
from pydantic_ai.toolsets import ToolsetTool

from agent_adapter.authoring import to_jsonable
from agent_adapter.integrations.base import GovernedTool, Governor, Manner, overridden, override

from ._tools import METADATA_KEY, origin_of, pause_if_needed

_MANNER = Manner(
    value=lambda output: output.return_value if isinstance(output, ToolReturn) else output,
    told=(ModelRetry, getattr(exceptions, "ToolFailed", ModelRetry)),
    interrupts=(ApprovalRequired,),
    steers=(CallDeferred,),
)
_Call = Callable[[dict[str, Any]], Awaitable[Any]]


async def _governed_call(
    tool: GovernedTool, arguments: dict[str, Any], run: RunContext[Any], validator: Any, call: _Call
) -> Any:
    """`arguments` are as Pydantic AI has validated them."""
    shown, (native, turn) = _as_the_model_sees(arguments, tool), origin_of(run)
    await pause_if_needed(tool, shown, run)
    passage = await tool.admit(shown, native, turn=turn)
    await passage.run(
        lambda passed: call(
            validator.validate_python(
                to_jsonable(passed) | _secrets(passed), context=run.validation_context
            )
            if passage.is_changed
            else arguments
        )
    )
    if passage.is_intact:
        return passage.output
    if isinstance(passage.output, ToolReturn) and passage.result.ok:
        return replace(passage.output, return_value=passage.result.text)
    return passage.result.text


def _secrets(arguments: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if hasattr(value, "get_secret_value")}


def _as_the_model_sees(arguments: dict[str, Any], tool: GovernedTool) -> dict[str, Any]:
    """The fields of a tool's only parameter are shown as its arguments."""
    if len(arguments) == 1 and not arguments.keys() & tool.spec.parameters["properties"].keys():
        (only,) = arguments.values()
        if tool.spec.parameters["properties"] and isinstance(fields := to_jsonable(only), dict):
            return fields
    return arguments


def _known(tool: Any, governor: Governor) -> GovernedTool:
    """`tool` is a `ToolDefinition`."""
    schema = tool.parameters_json_schema
    return governor.tool(tool.name, tool.description, schema, _MANNER, is_validated=True)


@dataclass
class _GovernedToolset(WrapperToolset[Any]):
    governor: Governor

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        def call(arguments: dict[str, Any]) -> Awaitable[Any]:
            return self.wrapped.call_tool(name, arguments, ctx, tool)

        if self.governor.covers(_rules_of(tool)):
            return await call(tool_args)
        governed = _known(tool.tool_def, self.governor)
        return await _governed_call(governed, tool_args, ctx, tool.args_validator, call)

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        tools = await super().get_tools(ctx)
        for tool in tools.values():
            if tool.tool_def.kind == "external":
                self.governor.refuse(tool.tool_def.name, "something outside the agent runs it")
        return tools


def _rules_of(tool: Any) -> object:
    """The export or the governed tool that a toolset's tool leads to, if any."""
    while (source := getattr(tool, "source_tool", None)) is not None:
        tool = source
    schema = getattr(getattr(tool, "call_func", None), "__self__", None)
    return getattr(schema, "exported", None) or getattr(
        getattr(schema, "function", None), "exported", None
    )


@dataclass
class _Governing(AbstractCapability[Any]):
    governor: Governor

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        return _govern_toolset(toolset, self.governor)

    async def before_model_request(self, ctx: RunContext[Any], request_context: Any) -> Any:
        _refuse_hosted(request_context.model_request_parameters.native_tools, self.governor)
        return request_context


def _govern_toolset(toolset: AbstractToolset[Any], governor: Governor) -> AbstractToolset[Any]:
    if isinstance(toolset, _GovernedToolset) and governor.covers(toolset.governor):
        return toolset
    _meet_tools(toolset, governor)
    return _GovernedToolset(toolset, governor)


def _meet_tools(toolset: AbstractToolset[Any], governor: Governor) -> None:
    """So that a process can answer a pause before it has run the agent."""

    def meet(leaf: AbstractToolset[Any]) -> None:
        for tool in leaf.tools.values() if isinstance(leaf, FunctionToolset) else ():
            if not hasattr(tool.function, METADATA_KEY):
                _known(tool.tool_def, governor)

    toolset.apply(meet)


def _refuse_hosted(tools: Sequence[Any], governor: Governor) -> None:
    for tool in tools:
        # Tool search only shows the model more of the tools, each of which is governed.
        if isinstance(tool, AbstractNativeTool) and tool.kind != "tool_search":
            governor.refuse(tool.kind)


def govern_tool(tool: Any, governor: Governor) -> Any:
    """A governed copy of a `Tool`, a function or a toolset."""
    if isinstance(tool, AbstractToolset):
        return _govern_toolset(tool, governor)
    if isinstance(tool, AbstractNativeTool):
        _refuse_hosted([tool], governor)
        return tool
    changed = copy(tool) if isinstance(tool, Tool) else Tool(tool)
    schema = changed.function_schema
    if governor.covers(getattr(schema, "exported", getattr(schema.function, "exported", None))):
        return tool
    governed = _known(changed.tool_def, governor)

    async def call(self: Any, arguments: dict[str, Any], run: RunContext[Any]) -> Any:
        return await _governed_call(
            governed, arguments, run, schema.validator, lambda passed: schema.call(passed, run)
        )

    changed.function_schema = overridden(schema, {"call": call, "exported": governed})
    return changed


def govern_agent(agent: Any, governor: Governor) -> bool:
    """Add a capability to each run of `agent`; every way to run it goes through `iter`."""
    if not isinstance(agent, AbstractAgent):
        return False
    if any(map(governor.covers, governors := getattr(agent, "governors", ()))):
        return True
    _refuse_hosted(agent.root_capability.get_native_tools(), governor)
    for toolset in agent.toolsets:
        _meet_tools(toolset, governor)
    own_iter = type(agent).iter

    def iter(self: Any, *args: Any, capabilities: Any = None, **options: Any) -> Any:
        every = [*(capabilities or ()), _Governing(governor)]
        return own_iter(self, *args, capabilities=every, **options)

    override(agent, {"iter": iter, "governors": (*governors, governor)})
    return True
