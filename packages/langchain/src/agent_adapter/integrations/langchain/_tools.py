"""Our tools as LangChain's."""

from __future__ import annotations

from typing import Any, get_type_hints

from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.tools import BaseTool, StructuredTool
from pydantic import Field

from agent_adapter import Registry, ToolContext, ToolResult, ToolSpec
from agent_adapter.authoring import checks_types
from agent_adapter.integrations.base import ExportedTool, ToolRunner, exportable

from ._content import tool_message
from ._context import CALL_ID_KEY, TARGET, bind_context, task_of
from ._import import HOSTED_KEY, HostedCall, Imported, split_arguments
from ._outputs import retold
from ._replies import is_cut_off, messages_of


class _Tool(StructuredTool):
    """Keeps every keyword for the tool: the base class takes `config` and `run_manager`."""

    exported: Any = Field(default=None, exclude=True, repr=False)
    inner: BaseTool | None = Field(default=None, exclude=True, repr=False)
    """The tool that was imported, whose injected arguments this one asks for."""

    def get_input_schema(self, config: RunnableConfig | None = None) -> Any:
        if self.inner is None:
            return super().get_input_schema(config)
        return self.inner.get_input_schema(config)

    def _filter_injected_args(self, tool_input: dict[str, Any]) -> dict[str, Any]:
        if self.inner is None:
            return super()._filter_injected_args(tool_input)
        return split_arguments(self.inner, tool_input)[0]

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


@checks_types
def structured_tool(
    spec: ToolSpec,
    *,
    executor: ToolRunner | None = None,
    ctx: ToolContext | None = None,
    media: bool = False,
) -> StructuredTool:
    """A `StructuredTool` that runs `spec` through the executor; `media` is as in `tool_message`.

    Args:
        spec: The tool.
        executor: Runs the calls; by default, the default executor.
        ctx: The run and the caller of every call; by default, the current context or the
            framework's.
        media: Whether results carry their images and files, and not placeholders.
    """
    tool = ExportedTool(spec, TARGET, executor=executor, ctx=ctx)

    inner = spec.func.tool if isinstance(spec.func, Imported) else None

    def begin(given: dict[str, Any]) -> dict[str, Any]:
        native = bind_context(config := ensure_config())
        if inner is not None:
            given, injected = split_arguments(inner, given)
            native.extras[HOSTED_KEY] = HostedCall(inner, injected, native.call_id)
        cut_off = is_cut_off(messages_of(config), native.call_id)
        return {"arguments": given, "native": native, "turn": task_of(config), "cut_off": cut_off}

    def call(**arguments: Any) -> Any:
        made = begin(arguments)
        return _output(tool.run_sync(**made), made["native"], media)

    async def acall(**arguments: Any) -> Any:
        made = begin(arguments)
        return _output(await tool.run(**made), made["native"], media)

    exported = _Tool(
        name=tool.name,
        description=tool.description,
        args_schema=tool.parameters,
        func=call,
        coroutine=acall,
        exported=tool,
    )
    if inner is not None:
        exported.inner, exported.return_direct = inner, inner.return_direct
        # A tool node reads here too what it is to inject.
        if function := getattr(inner, "func", None) or getattr(inner, "coroutine", None):
            call.__annotations__ = get_type_hints(function, include_extras=True)
    return exported


def _output(result: ToolResult, native: ToolContext, media: bool) -> Any:
    call_id, hosted = native.call_id, native.extras.get(HOSTED_KEY)
    if not call_id:
        return result.text
    if hosted is not None and hosted.output is not None and result.ok and not result.parts:
        is_intact = result.value is hosted.value and result.edited is None
        return hosted.output if is_intact else retold(hosted.output, result, call_id)
    return tool_message(result, call_id=call_id, media=media)


@checks_types
def structured_tools(
    registry: Registry,
    *,
    executor: ToolRunner | None = None,
    ctx: ToolContext | None = None,
    media: bool = False,
) -> list[StructuredTool]:
    """`structured_tool` for each tool of `registry` that targets LangChain.

    Args:
        registry: The tools.
        executor: Runs the calls; by default, the default executor.
        ctx: The run and the caller of every call; by default, the current context or the
            framework's.
        media: Whether results carry their images and files, and not placeholders.
    """
    specs = exportable(registry, TARGET, executor, ctx)
    return [structured_tool(spec, executor=executor, ctx=ctx, media=media) for spec in specs]
