"""CrewAI's own tools, agents and crews, under an executor."""

from __future__ import annotations

import asyncio
import inspect
from typing import Any

from crewai import Agent, Crew
from crewai.tools import BaseTool
from crewai.tools.base_tool import Tool
from crewai.utilities.agent_utils import parse_tools
from crewai.utilities.string_utils import sanitize_tool_name

from agent_adapter import ToolError
from agent_adapter.integrations.base import (
    Governor,
    Manner,
    Passage,
    by_name,
    overridden,
    override,
)
from agent_adapter.runtime import run_sync

from ._tools import Failure, native_context, never_cache, reply_of, watch_calls


def _value(output: Any) -> Any:
    is_failure = Failure is not None and isinstance(output, Failure)
    return ToolError(output.message) if is_failure else output


_MANNER = Manner(value=_value)


def govern_tool(tool: Any, governor: Governor) -> Any:
    """A copy of a `BaseTool` whose `_run` and `_arun` admit, and which stays out of the cache."""
    if not isinstance(tool, BaseTool):
        name = getattr(tool, "name", None) or getattr(tool, "__name__", str(tool))
        governor.refuse(name, "it is not a CrewAI BaseTool")
        return tool
    if governor.covers(tool):
        return tool
    watch_calls()
    schema, name = tool.args_schema.model_json_schema(), sanitize_tool_name(tool.name)
    governed = governor.tool(name, tool.description, schema, _MANNER, is_validated=True)
    names = list(schema.get("properties", ()))

    def checked(passage: Passage) -> dict[str, Any]:
        if not passage.is_changed or not names:
            return passage.arguments
        return tool.args_schema.model_validate(passage.arguments).model_dump()

    def governing(own: Any) -> Any:
        def method(self: BaseTool, /, *args: Any, **kwargs: Any) -> Any:
            passage = governed.admit_sync(by_name(names, args, kwargs), native_context())
            return _output(passage.run_sync(lambda _: _finished(own(**checked(passage)))))

        async def async_method(self: BaseTool, /, *args: Any, **kwargs: Any) -> Any:
            passage = await governed.admit(by_name(names, args, kwargs), native_context())
            return _output(await passage.run(lambda _: own(**checked(passage))))

        return async_method if inspect.iscoroutinefunction(own) else method

    members = {way: governing(getattr(tool, way)) for way in ("_run", "_arun")}
    for way in ("run", "arun"):
        # The usual ones check the arguments and the usage count, and then come to those above.
        is_usual = getattr(type(tool), way) in (getattr(BaseTool, way), getattr(Tool, way))
        members[way] = getattr(BaseTool, way) if is_usual else governing(getattr(tool, way))
    changed = overridden(tool, {**members, "exported": governed})
    changed.cache_function = never_cache
    return changed


def _finished(output: Any) -> Any:
    return run_sync(output) if asyncio.iscoroutine(output) else output


def _output(passage: Passage) -> Any:
    return passage.output if passage.is_intact else reply_of(passage.result)


def govern_agent(agent: Any, governor: Governor) -> bool:
    """Govern the tools that an agent is given for each task; for a crew, those of each agent."""
    if not isinstance(agent, Agent | Crew):
        return False
    if any(map(governor.covers, governors := getattr(agent, "governors", ()))):
        return True
    members = _of_a_crew(agent, governor) if isinstance(agent, Crew) else _of_one(agent, governor)
    override(agent, {**members, "governors": (*governors, governor)})
    return True


def _of_one(agent: Agent, governor: Governor) -> dict[str, Any]:
    own: Any = type(agent)
    own_kickoff = own._prepare_kickoff  # noqa: SLF001

    def take_over(executor: Any) -> None:
        # Only now are they all there: the task's, MCP servers', memory's and delegation's.
        executor.original_tools = [govern_tool(t, governor) for t in executor.original_tools]
        executor.tools = parse_tools(executor.original_tools)

    def create_agent_executor(self: Agent, *args: Any, **options: Any) -> None:
        own.create_agent_executor(self, *args, **options)
        take_over(self.agent_executor)

    def prepare_kickoff(self: Agent, *args: Any, **options: Any) -> Any:
        take_over((prepared := own_kickoff(self, *args, **options))[0])
        return prepared

    return {"create_agent_executor": create_agent_executor, "_prepare_kickoff": prepare_kickoff}


def _of_a_crew(crew: Crew, governor: Governor) -> dict[str, Any]:
    own_tools = type(crew)._prepare_tools  # noqa: SLF001

    def govern_members(self: Crew) -> None:
        for member in (*self.agents, self.manager_agent, *(task.agent for task in self.tasks)):
            if member is not None and not govern_agent(member, governor):
                governor.refuse(member.role, "it is another framework's agent")

    def prepare_tools(self: Crew, *args: Any, **options: Any) -> Any:
        govern_members(self)  # before each task, since a crew makes its manager late
        return own_tools(self, *args, **options)

    govern_members(crew)
    return {"_prepare_tools": prepare_tools}
