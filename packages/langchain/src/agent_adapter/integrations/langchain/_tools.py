"""Our tools as LangChain's."""

from __future__ import annotations

from typing import Any

from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.tools import StructuredTool

from agent_adapter import Registry, ToolContext, ToolResult, ToolSpec
from agent_adapter.integrations.base import ExportedTool, ToolRunner, exportable

from ._content import tool_message
from ._context import CALL_ID_KEY, TARGET, bind_context, task_of


class _Tool(StructuredTool):
    """Keeps every keyword for the tool: the base class takes `config` and `run_manager`."""

    def run(self, *args: Any, **options: Any) -> Any:
        return super().run(*args, **_with_call_id(options))

    async def arun(self, *args: Any, **options: Any) -> Any:
        return await super().arun(*args, **_with_call_id(options))

    def _run(self, /, **arguments: Any) -> Any:  # type: ignore[override]
        assert self.func is not None
        return self.func(**arguments)

    async def _arun(self, /, **arguments: Any) -> Any:  # type: ignore[override]
        assert self.coroutine is not None
        return await self.coroutine(**arguments)


def _with_call_id(options: dict[str, Any]) -> dict[str, Any]:
    # LangChain injects the id only into a pydantic schema, by which it would also validate.
    config: RunnableConfig = ensure_config(options.get("config"))
    config["metadata"] = {**config["metadata"], CALL_ID_KEY: options.get("tool_call_id") or ""}
    return {**options, "config": config}


def structured_tool(
    spec: ToolSpec,
    *,
    executor: ToolRunner | None = None,
    ctx: ToolContext | None = None,
    media: bool = False,
) -> StructuredTool:
    """A `StructuredTool` that runs `spec` through the executor; `media` is as in `tool_message`."""
    tool = ExportedTool(spec, TARGET, executor=executor, ctx=ctx)

    def output(result: ToolResult, call_id: str) -> Any:
        return tool_message(result, call_id=call_id, media=media) if call_id else result.text

    def call(**arguments: Any) -> Any:
        native = bind_context(config := ensure_config())
        return output(tool.run_sync(arguments, native, turn=task_of(config)), native.call_id)

    async def acall(**arguments: Any) -> Any:
        native = bind_context(config := ensure_config())
        return output(await tool.run(arguments, native, turn=task_of(config)), native.call_id)

    return _Tool(
        name=tool.name,
        description=tool.description,
        args_schema=tool.parameters,
        func=call,
        coroutine=acall,
    )


def structured_tools(
    registry: Registry,
    *,
    executor: ToolRunner | None = None,
    ctx: ToolContext | None = None,
    media: bool = False,
) -> list[StructuredTool]:
    """`structured_tool` for each tool of `registry` that targets LangChain."""
    specs = exportable(registry, TARGET, executor, ctx)
    return [structured_tool(spec, executor=executor, ctx=ctx, media=media) for spec in specs]
