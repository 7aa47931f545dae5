"""Agno's own tools, toolkits, agents and teams, under an executor."""

from __future__ import annotations

import inspect
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from functools import wraps
from typing import Any

from agno.agent import Agent
from agno.exceptions import AgentRunException, RunCancelledException
from agno.team import Team
from agno.tools import Toolkit
from agno.tools import tool as as_tool
from agno.tools.function import Function, FunctionCall, ToolResult

from agent_adapter.authoring.calls import shared_loop
from agent_adapter.integrations.base import (
    GovernedTool,
    Governor,
    Manner,
    Passage,
    overridden,
    override,
)

from ._arguments import as_sent
from ._pauses import bind_context, joined_run, run_of

_MANNER = Manner(
    value=lambda output: output.content if isinstance(output, ToolResult) else output,
    told=(AgentRunException,),
    steers=(RunCancelledException,),
)


def govern_tool(tool: Any, governor: Governor) -> Any:
    """A governed copy of a `Function`, a plain function or a `Toolkit`."""
    if isinstance(tool, Mapping):
        governor.refuse(str(tool.get("name") or tool.get("type")))
        return tool
    if governor.covers(tool):
        return tool
    if isinstance(tool, Toolkit):
        return _govern_toolkit(tool, governor)
    function: Any = tool if isinstance(tool, Function) else as_tool(tool)
    if function.external_execution or function.entrypoint is None:
        governor.refuse(function.name, "something outside the agent runs it")
        return tool
    return _govern_function(function, governor)


def _govern_toolkit(toolkit: Toolkit, governor: Governor) -> Toolkit:
    def governing(own: Any) -> Any:
        return lambda self: {name: govern_tool(f, governor) for name, f in own(self).items()}

    names = ("get_functions", "get_async_functions")
    members = {name: governing(getattr(type(toolkit), name)) for name in names}
    changed = overridden(toolkit, {**members, "exported": governor})
    changed.get_functions()  # so that a process can answer a pause before it has run
    return changed


def _govern_function(original: Any, governor: Governor) -> Function:
    own: Any = type(original)
    sample = original.model_copy(deep=True)
    sample.process_entrypoint()
    schema = None if sample.requires_user_input else sample.parameters
    tool = governor.tool(sample.name, sample.description, schema, _MANNER)

    def process_entrypoint(self: Any, *args: Any, **options: Any) -> None:
        # Agno reads the schema from the function, so that is wrapped only afterwards.
        self.entrypoint = original.entrypoint
        own.process_entrypoint(self, *args, **options)
        self.entrypoint = _governed(tool, self.entrypoint)

    def set_attribute(self: Any, name: str, value: Any) -> None:
        own.__setattr__(self, name, value)
        if name == "_run_context" and value is not None:
            joined_run(self, tool)

    members = {"process_entrypoint": process_entrypoint, "__setattr__": set_attribute}
    changed = overridden(original, {**members, "exported": tool})
    changed.cache_results = False  # Agno's cache would answer before any rule
    changed.entrypoint = _governed(tool, original.entrypoint)
    return changed  # type: ignore[no-any-return]


def _governed(tool: GovernedTool, function: Callable[..., Any]) -> Callable[..., Any]:
    """An entry point of the same kind as `function`, which also asks Agno for the call."""
    signature = inspect.signature(function)

    async def admit(given: dict[str, Any]) -> tuple[Passage, dict[str, Any]]:
        call: FunctionCall | None = given.get("fc")
        if "fc" not in signature.parameters:
            given.pop("fc", None)
        if call is None:
            return await tool.admit(given), {}
        native, run, made = bind_context(call), run_of(call.function), call.arguments or {}
        arguments = {name: value for name, value in given.items() if name in made}
        passage = await tool.admit(as_sent(arguments, native, run and run.messages), native)
        return passage, {name: value for name, value in given.items() if name not in made}

    def plain(**given: Any) -> Any:
        passage, injected = shared_loop.run(admit(given))
        return _output(passage.run_sync(lambda passed: _whole(function(**passed, **injected))))

    async def awaited(**given: Any) -> Any:
        passage, injected = await admit(given)
        return _output(await passage.run(lambda passed: function(**passed, **injected)))

    def generator(**given: Any) -> Iterator[Any]:
        passage, injected = shared_loop.run(admit(given))
        if passage.may_run:
            yield from passage.stream_sync(function(**passage.arguments, **injected))
        yield from _rest(passage)

    async def async_generator(**given: Any) -> AsyncIterator[Any]:
        passage, injected = await admit(given)
        if passage.may_run:
            async for piece in passage.stream(function(**passage.arguments, **injected)):
                yield piece
        for piece in _rest(passage):
            yield piece

    inner = inspect.unwrap(function)
    ways: dict[Callable[[Any], bool], Callable[..., Any]] = {
        inspect.isasyncgenfunction: async_generator,
        inspect.isgeneratorfunction: generator,
        inspect.iscoroutinefunction: awaited,
    }
    way = next((w for is_it, w in ways.items() if is_it(function) or is_it(inner)), plain)
    wrapper = wraps(function)(way)
    if "fc" not in signature.parameters:
        call = inspect.Parameter("fc", inspect.Parameter.KEYWORD_ONLY, default=None)
        parameters = sorted([*signature.parameters.values(), call], key=lambda p: p.kind)
        vars(wrapper)["__signature__"] = signature.replace(parameters=parameters)
    return wrapper


def _whole(output: Any) -> Any:
    """A generator that a plain function returns does its work here, inside the call."""
    return "".join(map(str, output)) if inspect.isgenerator(output) else output


def _output(passage: Passage) -> Any:
    if passage.is_intact:
        return passage.output
    if not passage.result.ok:
        # It marks the result as an error; for any other exception Agno logs the arguments.
        raise AgentRunException(passage.result.text)
    if isinstance(passage.output, ToolResult):
        return passage.output.model_copy(update={"content": passage.result.text})
    return passage.result.text


def _rest(passage: Passage) -> list[str]:
    return [passage.unsaid] if passage.unsaid else []


def govern_agent(agent: Any, governor: Governor) -> bool:
    """Govern the tools that an agent has at each run; for a team, its own and its members'."""
    if not isinstance(agent, Agent | Team):
        return False
    if any(map(governor.covers, governors := getattr(agent, "governors", ()))):
        return True
    own: Any = type(agent)

    def governed(tools: Any) -> list[Any]:
        return [govern_tool(tool, governor) for tool in tools or ()]

    def get_tools(self: Agent, *args: Any, **options: Any) -> list[Any]:
        return governed(own.get_tools(self, *args, **options))

    async def aget_tools(self: Agent, *args: Any, **options: Any) -> list[Any]:
        return governed(await own.aget_tools(self, *args, **options))

    def get_attribute(self: Team, name: str) -> Any:
        # A team has no method through which its tools pass.
        value = own.__getattribute__(self, name)
        if name == "tools" and isinstance(value, list):
            value[:] = governed(value)
        for member in value if name == "members" and isinstance(value, list) else ():
            if not govern_agent(member, governor):
                governor.refuse(member.name or type(member).__name__, "it runs elsewhere")
        return value

    members: dict[str, Any] = {"get_tools": get_tools, "aget_tools": aget_tools}
    if isinstance(agent, Team):
        members = {"__getattribute__": get_attribute}
        for name in ("tools", "members"):
            if callable(get_attribute(agent, name)):
                governor.refuse(name, f"a function makes the team's {name}: govern them in it")
    elif isinstance(agent.tools, list):
        governed(agent.tools)  # to refuse now what cannot be governed
    override(agent, {**members, "governors": (*governors, governor)})
    return True
