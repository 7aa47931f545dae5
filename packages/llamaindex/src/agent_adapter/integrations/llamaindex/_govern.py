"""LlamaIndex's own tools and agents, under an executor."""

from __future__ import annotations

from typing import Any

from llama_index.core.agent.workflow import AgentWorkflow, BaseWorkflowAgent
from llama_index.core.tools import BaseTool, FunctionTool, ToolOutput, adapt_to_async_tool

from agent_adapter import ToolError
from agent_adapter.authoring.calls import Interrupted
from agent_adapter.integrations.base import Governor, Manner, Passage, by_name, layers_of, override

from ._cut_off import is_cut_off
from ._tools import CONTEXT_PARAM, WholeOutputTool, bind_context, output_of

try:
    from workflows.runtime.types.results import WaitingForEvent
except ImportError:  # an engine that waits inside the tool
    WaitingForEvent = Interrupted  # type: ignore[assignment, misc]


def _value(output: ToolOutput) -> Any:
    if output.is_error:
        return getattr(output, "exception", None) or ToolError(output.content)
    return output.content


_MANNER = Manner(value=_value, interrupts=(WaitingForEvent,))


def govern_tool(tool: Any, governor: Governor) -> Any:
    """A `FunctionTool` with the metadata of `tool`, which admits each call and hands it on."""
    if governor.covers(tool):
        return tool
    own = tool if isinstance(tool, BaseTool) else FunctionTool.from_defaults(tool)
    original, about = adapt_to_async_tool(own), own.metadata
    schema, name = about.get_parameters_dict(), about.get_name()
    governed = governor.tool(name, about.description, schema, _MANNER)
    own_param = getattr(own, "ctx_param_name", None)

    def split(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[dict[str, Any], Any, Any]:
        workflow = kwargs.pop(own_param or CONTEXT_PARAM, None)
        injected = {own_param: workflow} if own_param and workflow is not None else {}
        return by_name(schema.get("properties", ()), args, kwargs), workflow, injected

    def call(*args: Any, **kwargs: Any) -> ToolOutput:
        arguments, workflow, injected = split(args, kwargs)
        passage = governed.admit_sync(arguments, bind_context(workflow))
        return _output(passage.run_sync(lambda a: original.call(**a, **injected)), arguments)

    async def acall(*args: Any, **kwargs: Any) -> ToolOutput:
        arguments, workflow, injected = split(args, kwargs)
        cut_off = await is_cut_off(workflow, name, arguments)
        passage = await governed.admit(arguments, bind_context(workflow), cut_off=cut_off)
        return _output(await passage.run(lambda a: original.acall(**a, **injected)), arguments)

    changed = WholeOutputTool(call, about, acall)
    changed.requires_context, changed.ctx_param_name = True, own_param or CONTEXT_PARAM
    vars(changed).update(exported=governed, exported_inside=layers_of(tool))
    return changed


def _output(passage: Passage, arguments: dict[str, Any]) -> ToolOutput:
    output: ToolOutput = (
        passage.output if passage.is_intact else output_of(passage.result, arguments)
    )
    return output


def govern_agent(agent: Any, governor: Governor) -> bool:
    """Govern what `get_tools` gives at each step, which includes retrieved tools and hand-offs."""
    if not isinstance(agent, BaseWorkflowAgent | AgentWorkflow):
        return False
    if any(map(governor.covers, governors := getattr(agent, "governors", ()))):
        return True
    own_tools: Any = type(agent).get_tools

    async def get_tools(self: Any, *args: Any, **options: Any) -> list[Any]:
        return [govern_tool(tool, governor) for tool in await own_tools(self, *args, **options)]

    override(agent, {"get_tools": get_tools, "governors": (*governors, governor)})
    if isinstance(agent, BaseWorkflowAgent) and agent.tools:
        # A workflow of several agents reads these, and does not ask the agent.
        agent.tools = [govern_tool(tool, governor) for tool in agent.tools]
    return True
