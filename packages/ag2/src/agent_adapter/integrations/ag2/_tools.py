"""Our tools as AG2's."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from ag2 import Context
from ag2.events import (
    BinaryInput,
    BinaryType,
    ToolCallEvent,
    ToolErrorEvent,
    ToolResult,
    ToolResultEvent,
)
from ag2.middleware.base import ToolExecution, ToolMiddleware, ToolResultType
from ag2.tools.final import FunctionTool
from ag2.utils import build_model

from agent_adapter import Image, Registry, ToolContext, ToolError, ToolSpec
from agent_adapter.approval import ApprovalPort
from agent_adapter.authoring import checks_types
from agent_adapter.integrations.base import (
    ExportedTool,
    GateCall,
    ToolRunner,
    ask_inline,
    exportable,
)

TARGET = "ag2"


def bind_context(context: Context) -> ToolContext:
    """The call's id, and the stream's as the thread; the `Context` itself is `extras["ag2"]`."""
    return ToolContext(
        call_id=context.tool_call_id or "",
        thread_id=str(context.stream.id),
        extras={TARGET: context},
    )


def native_of(event: ToolCallEvent, context: Context) -> ToolContext:
    return bind_context(replace(context, tool_call_id=event.id))


def turn_of(event: ToolCallEvent, context: Context) -> str:
    """The same when a middleware retries the call."""
    return f"{context.stream.id}|{event.created_at}"


def failed(event: ToolCallEvent, text: str) -> ToolErrorEvent:
    # `ToolErrorEvent.from_call` would show the model a traceback.
    return ToolErrorEvent(
        parent_id=event.id, name=event.name, error=ToolError(text), result=ToolResult(text)
    )


class _Tool(FunctionTool):
    def __init__(self, tool: ExportedTool, middleware: Iterable[ToolMiddleware]) -> None:
        async def run(event: ToolCallEvent, context: Context) -> ToolResultEvent:
            result = await tool.run(
                event.arguments, native_of(event, context), turn=turn_of(event, context)
            )
            if not result.ok:
                return failed(event, result.text)
            if images := [part for part in result.parts if isinstance(part, Image)]:
                # Several of AG2's clients refuse an image in a result, but take one after it.
                context.enqueue(
                    f"Images from the {tool.name} tool:",
                    *(
                        BinaryInput(image.data, media_type=image.media_type, kind=BinaryType.IMAGE)
                        for image in images
                    ),
                )
            return ToolResultEvent.from_call(event, result.text)

        async def function(**arguments: Any) -> str:
            return (await tool.run(arguments)).text

        super().__init__(
            build_model(function),
            name=tool.name,
            description=tool.description,
            schema=tool.parameters,
            middleware=middleware,
        )
        self._run, self.exported = run, tool

    async def __call__(self, event: ToolCallEvent, context: Context) -> ToolResultEvent:
        # AG2's own would parse the arguments, and word what goes wrong with them.
        return await self._run(event, context)


def _gate(tool: ExportedTool, port: ApprovalPort) -> ToolMiddleware:
    async def approval(
        call_next: ToolExecution, event: ToolCallEvent, context: Context
    ) -> ToolResultType:
        call = GateCall(tool, event.arguments, native_of(event, context), turn_of(event, context))
        answer = await ask_inline(port, call)
        return await call_next(event, context) if answer.allowed else failed(event, answer.text)

    return approval


@checks_types
def ag2_tool(
    spec: ToolSpec,
    *,
    executor: ToolRunner | None = None,
    approval: ApprovalPort | None = None,
    middleware: Iterable[ToolMiddleware] = (),
    ctx: ToolContext | None = None,
) -> FunctionTool:
    """A `FunctionTool` that runs `spec` through the executor.

    `approval` is asked in place of the executor's port. It comes after `middleware`, so that
    a reviewer sees the arguments as those left them.

    Args:
        spec: The tool.
        executor: Runs the calls; by default, the default executor.
        approval: Is asked in place of the executor's port.
        middleware: AG2's tool middleware, which runs before the approval.
        ctx: The run and the caller of every call; by default, the current context or the
            framework's.
    """
    tool = ExportedTool(spec, TARGET, executor=executor, ctx=ctx)
    return _Tool(tool, [*middleware, *([] if approval is None else [_gate(tool, approval)])])


@checks_types
def ag2_tools(
    registry: Registry,
    *,
    executor: ToolRunner | None = None,
    approval: ApprovalPort | None = None,
    middleware: Iterable[ToolMiddleware] = (),
    ctx: ToolContext | None = None,
) -> list[FunctionTool]:
    """`ag2_tool` for each tool of `registry` that targets AG2.

    Args:
        registry: The tools.
        executor: Runs the calls; by default, the default executor.
        approval: Is asked in place of the executor's port.
        middleware: AG2's tool middleware, which runs before the approval.
        ctx: The run and the caller of every call; by default, the current context or the
            framework's.
    """
    shared = tuple(middleware)
    return [
        ag2_tool(spec, executor=executor, approval=approval, middleware=shared, ctx=ctx)
        for spec in exportable(registry, TARGET, executor, ctx)
    ]
