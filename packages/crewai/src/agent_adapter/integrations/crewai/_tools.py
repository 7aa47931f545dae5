"""Our tools as CrewAI's."""

from __future__ import annotations

from contextvars import ContextVar
from copy import deepcopy
from typing import Any

import crewai.tools
from crewai.hooks import (
    ToolCallHookContext,
    get_before_tool_call_hooks,
    register_before_tool_call_hook,
)
from crewai.tools import BaseTool
from pydantic import BaseModel, PrivateAttr

from agent_adapter import Registry, ToolContext, ToolResult, ToolSpec
from agent_adapter.authoring import checks_types
from agent_adapter.integrations.base import ExportedTool, ToolRunner, exportable
from agent_adapter.schema import openai_schema

TARGET = "crewai"
# Early 1.15 releases cannot mark a result as an error.
Failure = getattr(crewai.tools, "ToolFailure", None)
_starting: ContextVar[list[ToolCallHookContext]] = ContextVar("agent_adapter.crewai.call")


def bind_context(call: ToolCallHookContext) -> ToolContext:
    """CrewAI has no id for a call or a run; its hook context is `extras["crewai"]`."""
    return ToolContext(extras={TARGET: call})


def _note_call(call: ToolCallHookContext) -> None:
    # CrewAI shows the agent, task and crew only to hooks, which run just before the tool.
    is_ours = hasattr(getattr(getattr(call.tool, "func", None), "__self__", None), "exported")
    _starting.set([call] if is_ours else [])


def watch_calls() -> None:
    if _note_call not in get_before_tool_call_hooks():
        register_before_tool_call_hook(_note_call)


def native_context() -> ToolContext | None:
    noted = _starting.get(None)
    return bind_context(noted.pop()) if noted else None


def never_cache(arguments: object = None, result: object = None) -> bool:
    return False


def reply_of(result: ToolResult) -> Any:
    return result.text if result.ok or Failure is None else Failure(message=result.text)


class _Tool(BaseTool):
    # `self` is positional, so that an argument can have that name.
    _tool: ExportedTool = PrivateAttr()

    def run(self, /, *args: Any, **arguments: Any) -> Any:
        return super().run(dict(*args, **arguments))

    async def arun(self, /, *args: Any, **arguments: Any) -> Any:
        return await super().arun(dict(*args, **arguments))

    @property
    def exported(self) -> ExportedTool:
        return self._tool

    def bind(self, tool: ExportedTool) -> None:
        self._tool = tool

    def _run(self, /, *args: Any, **arguments: Any) -> Any:
        return reply_of(self._tool.run_sync(dict(*args, **arguments), native_context()))

    async def _arun(self, /, *args: Any, **arguments: Any) -> Any:
        return reply_of(await self._tool.run(dict(*args, **arguments), native_context()))


def _args_schema(tool: ExportedTool) -> type[BaseModel]:
    # CrewAI makes every field required, so an optional one has to take null.
    schema = openai_schema(tool.parameters).schema

    def json_schema(cls: type, *args: Any, **options: Any) -> dict[str, Any]:
        return deepcopy(schema)

    members = {"__module__": __name__, "model_json_schema": classmethod(json_schema)}
    return type(tool.name, (tool.schema_model,), members)


def crewai_tool(
    spec: ToolSpec, *, executor: ToolRunner | None = None, ctx: ToolContext | None = None
) -> BaseTool:
    """A `BaseTool` that runs `spec` through the executor, and stays out of CrewAI's cache.

    Args:
        spec: The tool.
        executor: Runs the calls; by default, the default executor.
        ctx: The run and the caller of every call; by default, the current context or the
            framework's.
    """
    tool = ExportedTool(spec, TARGET, executor=executor, ctx=ctx)
    watch_calls()
    native = _Tool(
        name=tool.name,
        description=tool.description,
        args_schema=_args_schema(tool),
        cache_function=never_cache,
    )
    native.bind(tool)
    return native


@checks_types
def crewai_tools(
    registry: Registry, *, executor: ToolRunner | None = None, ctx: ToolContext | None = None
) -> list[BaseTool]:
    """`crewai_tool` for each tool of `registry` that targets CrewAI.

    Args:
        registry: The tools.
        executor: Runs the calls; by default, the default executor.
        ctx: The run and the caller of every call; by default, the current context or the
            framework's.
    """
    return [
        crewai_tool(s, executor=executor, ctx=ctx)
        for s in exportable(registry, TARGET, executor, ctx)
    ]
