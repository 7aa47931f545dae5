"""Our tools as LlamaIndex's."""

from __future__ import annotations

from typing import Any

from llama_index.core.tools import FunctionTool, ToolMetadata, ToolOutput
from llama_index.core.workflow import Context
from llama_index_instrumentation.dispatcher import active_instrument_tags

from agent_adapter import Registry, ToolContext, ToolResult, ToolSpec
from agent_adapter.authoring import checks_types
from agent_adapter.integrations.base import ExportedTool, ToolRunner, exportable

from ._blocks import blocks_of
from ._cut_off import is_cut_off

TARGET = "llamaindex"
CONTEXT_PARAM = "llamaindex_context"


def bind_context(workflow: Context | None = None) -> ToolContext:
    """The id of the running workflow; its `Context` is `extras["llamaindex"]`."""
    run_id = active_instrument_tags.get().get("llamaindex.run_id") or ""
    return ToolContext(run_id, extras={TARGET: workflow} if isinstance(workflow, Context) else {})


class WholeOutputTool(FunctionTool):
    """Its functions give the whole `ToolOutput`, so that an error is marked as one."""

    exported: ExportedTool

    def call(self, *args: Any, **kwargs: Any) -> ToolOutput:
        output: ToolOutput = self.fn(*args, **kwargs)
        return output

    async def acall(self, *args: Any, **kwargs: Any) -> ToolOutput:
        output: ToolOutput = await self.async_fn(*args, **kwargs)
        return output


def llamaindex_tool(
    spec: ToolSpec, *, executor: ToolRunner | None = None, ctx: ToolContext | None = None
) -> FunctionTool:
    """A `FunctionTool` that runs `spec` through the executor.

    Args:
        spec: The tool.
        executor: Runs the calls; by default, the default executor.
        ctx: The run and the caller of every call; by default, the current context or the
            framework's.
    """
    reserved = ("self", CONTEXT_PARAM)
    tool = ExportedTool(spec, TARGET, executor=executor, ctx=ctx, reserved=reserved)
    names = list(tool.parameters["properties"])

    def split(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[dict[str, Any], ToolContext]:
        # LlamaIndex may pass a tool's only argument by position.
        native = bind_context(kwargs.pop(CONTEXT_PARAM, None))
        return dict(zip(names[: len(args)], args, strict=True)) | kwargs, native

    def call(*args: Any, **kwargs: Any) -> ToolOutput:
        arguments, native = split(args, kwargs)
        return output_of(tool.run_sync(arguments, native), arguments)

    async def acall(*args: Any, **kwargs: Any) -> ToolOutput:
        arguments, native = split(args, kwargs)
        cut_off = await is_cut_off(native.extras.get(TARGET), tool.name, arguments)
        return output_of(await tool.run(arguments, native, cut_off=cut_off), arguments)

    exported = WholeOutputTool(
        call, ToolMetadata(tool.description, tool.name, tool.schema_model), acall
    )
    exported.requires_context, exported.ctx_param_name = True, CONTEXT_PARAM
    exported.exported = tool
    return exported


def output_of(result: ToolResult, arguments: dict[str, Any]) -> ToolOutput:
    return ToolOutput(
        tool_name=result.name,
        blocks=blocks_of(result.text, result.parts),
        raw_input={"args": (), "kwargs": arguments},
        raw_output=result.value if result.ok else result.text,
        is_error=not result.ok,
    )


@checks_types
def llamaindex_tools(
    registry: Registry, *, executor: ToolRunner | None = None, ctx: ToolContext | None = None
) -> list[FunctionTool]:
    """`llamaindex_tool` for each tool of `registry` that targets LlamaIndex.

    Args:
        registry: The tools.
        executor: Runs the calls; by default, the default executor.
        ctx: The run and the caller of every call; by default, the current context or the
            framework's.
    """
    return [
        llamaindex_tool(s, executor=executor, ctx=ctx)
        for s in exportable(registry, TARGET, executor, ctx)
    ]
