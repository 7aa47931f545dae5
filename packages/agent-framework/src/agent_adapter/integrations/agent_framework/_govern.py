"""Agent Framework's own tools and agents, under an executor."""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from agent_framework import (
    Agent,
    ChatContext,
    ChatMiddleware,
    Content,
    FunctionInvocationContext,
    FunctionMiddleware,
    FunctionTool,
    MCPStdioTool,
    MCPStreamableHTTPTool,
    MCPWebsocketTool,
    MiddlewareTermination,
)
from agent_framework import tool as as_tool
from agent_framework.exceptions import UserInputRequiredException

from agent_adapter.integrations.base import (
    GovernedTool,
    Governor,
    Manner,
    by_name,
    is_unfinished,
    overridden,
    override,
)

from ._pauses import past_the_gate

_GOVERNORS_KEY = "agent_adapter_governors"
_MCP = (MCPStdioTool, MCPStreamableHTTPTool, MCPWebsocketTool)
_Next = Callable[[], Awaitable[None]]


def _value(output: Any) -> Any:
    if not (isinstance(output, list) and all(isinstance(part, Content) for part in output)):
        return output
    return "\n".join(part.text or f"[{part.type}]" for part in output)


_MANNER = Manner(
    value=_value, interrupts=(UserInputRequiredException,), steers=(MiddlewareTermination,)
)


def _known(tool: FunctionTool, governor: Governor) -> GovernedTool:
    govern_agent(getattr(tool, "_wrapped_agent", None), governor)
    return governor.tool(tool.name, tool.description, tool.parameters(), _MANNER)


async def _governed_invoke(
    tool: GovernedTool, invoke: Callable[..., Awaitable[Any]], options: dict[str, Any]
) -> Any:
    context, given = options.get("context"), options.get("arguments")
    if context is not None:
        context.metadata.setdefault("call_id", options.get("tool_call_id"))
    if given is None:
        names = options.keys() & tool.spec.parameters.get("properties", {}).keys()
        given = {name: options.pop(name) for name in names} or (context and context.arguments)
    arguments = dict(given or {})
    native, turn = await past_the_gate(tool, arguments, context)
    passage = await tool.admit(arguments, native, turn=turn, cut_off=_is_unread(arguments))
    if passage.is_changed and context is not None:
        # Our reviewer has seen these. The framework would ask again, about its own record.
        context.metadata.pop("_approved_function_arguments", None)
    passed = passage.arguments if passage.is_changed else given
    await passage.run(lambda _: invoke(**options | {"arguments": passed}))
    if passage.is_intact:
        return passage.output
    text = passage.result.text
    return text if options.get("skip_parsing") else [Content.from_text(text)]


def _is_unread(arguments: Any) -> bool:
    """The framework gives a call's text as `raw` when it cannot parse that."""
    is_raw = isinstance(arguments, Mapping) and arguments.keys() == {"raw"}
    return is_raw and is_unfinished(arguments["raw"])


def _keeping_unread(tool: FunctionTool) -> dict[str, Any]:
    """Before middleware, the framework would drop `raw` as unknown and fill in the defaults."""
    if (own := getattr(type(tool), "_prepare_arguments", None)) is None:
        return {}
    return {"_prepare_arguments": lambda self, a: dict(a) if _is_unread(a) else own(self, a)}


def _is_run_here(tool: Any, governor: Governor) -> bool:
    if isinstance(tool, FunctionTool) and tool.declaration_only:
        governor.refuse(tool.name, "something outside the agent runs it")
    elif isinstance(tool, FunctionTool) or inspect.isroutine(tool):
        return True
    elif isinstance(tool, _MCP):
        governor.refuse(tool.name, "its tools are known only to the agent, so govern the agent")
    else:
        kind = tool.get("name") or tool.get("type") if isinstance(tool, Mapping) else None
        governor.refuse(str(kind or getattr(tool, "type", type(tool).__name__)))
    return False


def govern_tool(tool: Any, governor: Governor) -> Any:
    """A governed copy of a `FunctionTool` or a function."""
    if governor.covers(tool) or not _is_run_here(tool, governor):
        return tool
    original = tool if isinstance(tool, FunctionTool) else as_tool(tool)
    governed = _known(original, governor)

    async def invoke(self: FunctionTool, **options: Any) -> Any:
        return await _governed_invoke(governed, original.invoke, options)

    def call(self: FunctionTool, /, *args: Any, **kwargs: Any) -> Any:
        arguments = by_name(original.parameters().get("properties", ()), args, kwargs)
        return governed.direct(lambda passed: original(**passed), arguments, original.func)

    # The framework hands a call's context only to a tool that names a parameter for it.
    wants_context = {"_context_parameter_name": "context"}
    members = {"invoke": invoke, "__call__": call, "exported": governed, **wants_context}
    return overridden(original, members | _keeping_unread(original))


class _Governing(FunctionMiddleware):
    """Has the tool itself admit the call, after any middleware that would change it."""

    def __init__(self, governor: Governor) -> None:
        self.governor = governor

    async def process(self, context: FunctionInvocationContext, call_next: _Next) -> None:
        tool = context.function
        if not self.governor.covers(tool):
            wanted = context.metadata.get(_GOVERNORS_KEY, ())
            context.metadata[_GOVERNORS_KEY] = tuple(dict.fromkeys((*wanted, self.governor)))
            _heed_governors(tool)
        await call_next()


def _heed_governors(tool: FunctionTool) -> None:
    if not hasattr(tool, "heeds_governors"):
        members = {"invoke": _heeding(type(tool).invoke), "heeds_governors": True}
        override(tool, members | _keeping_unread(tool))


def _heeding(own: Any) -> Any:
    async def through(tool: FunctionTool, governors: tuple[Governor, ...], **options: Any) -> Any:
        if not governors:
            return await own(tool, **options)
        return await _governed_invoke(
            _known(tool, governors[0]), lambda **more: through(tool, governors[1:], **more), options
        )

    async def invoke(self: FunctionTool, **options: Any) -> Any:
        # Other agents may have this tool too, and no governor.
        context = options.get("context")
        governors = () if context is None else context.metadata.get(_GOVERNORS_KEY, ())
        return await through(self, governors, **options)

    return invoke


class _MeetingTools(ChatMiddleware):
    def __init__(self, governor: Governor) -> None:
        self.governor = governor

    async def process(self, context: ChatContext, call_next: _Next) -> None:
        for tool in (context.options or {}).get("tools") or ():
            if _is_run_here(tool, self.governor) and isinstance(tool, FunctionTool):
                _heed_governors(tool)
        await call_next()


def govern_agent(agent: Any, governor: Governor) -> bool:
    """Add middleware to `agent`, which also sees the tools of one run and those of MCP servers."""
    if not isinstance(agent, Agent):
        return False
    own = list(agent.middleware or ())
    if any(isinstance(m, _Governing) and governor.covers(m.governor) for m in own):
        return True
    tools = [t for t in agent.default_options.get("tools") or () if _is_run_here(t, governor)]
    agent.middleware = [*own, _Governing(governor), _MeetingTools(governor)]
    for tool in tools:
        if isinstance(tool, FunctionTool) and not hasattr(tool, "exported"):
            _known(tool, governor)  # so that a process can answer a pause before it has run
    return True
