"""Our tools as Agno's."""

from __future__ import annotations

import asyncio
from typing import Any
from weakref import ref

from agno.exceptions import AgentRunException
from agno.tools.function import Function, FunctionCall, ToolResult

from agent_adapter import Registry, ToolContext, ToolSpec
from agent_adapter.authoring import checks_types
from agent_adapter.authoring.calls import running_loop
from agent_adapter.errors import SchemaNotPortable
from agent_adapter.integrations.base import ExportedTool, ToolRunner, exportable, layers_of
from agent_adapter.schema import inline_refs

from ._arguments import as_sent
from ._media import media_fields
from ._pauses import TARGET, bind_context, joined_run


class AgnoFunction(Function):
    exported: Any = None
    _loop: ref[asyncio.AbstractEventLoop] | None = None

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        # Agno gives each run a copy of the function, and then gives that copy the run.
        if name == "_run_context" and value is not None:
            self._loop = ref(loop) if (loop := running_loop()) else None
            joined_run(self, self.exported)

    def run_and_loop(self) -> tuple[Any, asyncio.AbstractEventLoop | None]:
        return self._run_context, self._loop() if self._loop else None


def _call(fc: FunctionCall, **given: Any) -> ToolResult | str:
    """Sync, since `Agent.run` refuses async tools; `Agent.arun` calls it in a thread."""
    function = fc.function
    assert isinstance(function, AgnoFunction)
    tool: ExportedTool = layers_of(function)[0]
    run, loop = function.run_and_loop()
    native = bind_context(fc)
    arguments = as_sent(given, native, run.messages if run else None)
    if loop is not None and loop.is_running() and running_loop() is None:
        # On the agent's loop, to which an async tool's connections belong.
        result = asyncio.run_coroutine_threadsafe(tool.run(arguments, native), loop).result()
    else:
        result = tool.run_sync(arguments, native)
    if not result.ok:
        # It marks the result as an error; for any other exception Agno logs the arguments.
        raise AgentRunException(result.text)
    if result.parts:
        return ToolResult(content=result.text, **media_fields(result.parts))
    return result.text


def agno_function(
    spec: ToolSpec, *, executor: ToolRunner | None = None, ctx: ToolContext | None = None
) -> Function:
    """A `Function` that runs `spec` through the executor; a `confirm` rule makes it pause.

    Args:
        spec: The tool.
        executor: Runs the calls; by default, the default executor.
        ctx: The run and the caller of every call; by default, the current context or the
            framework's.
    """
    tool = ExportedTool(spec, TARGET, executor=executor, ctx=ctx, reserved=("fc",))
    try:
        parameters = inline_refs(tool.parameters)  # some of Agno's models drop `$defs`
    except SchemaNotPortable:
        parameters = tool.parameters
    return AgnoFunction(
        name=tool.name,
        description=tool.description,
        parameters=parameters,
        strict=False,  # Agno's strict mode makes optional arguments required
        entrypoint=_call,
        skip_entrypoint_processing=True,
        requires_confirmation=spec.confirm is not False or None,
        exported=tool,
    )


@checks_types
def agno_functions(
    registry: Registry, *, executor: ToolRunner | None = None, ctx: ToolContext | None = None
) -> list[Function]:
    """`agno_function` for each tool of `registry` that targets Agno.

    Args:
        registry: The tools.
        executor: Runs the calls; by default, the default executor.
        ctx: The run and the caller of every call; by default, the current context or the
            framework's.
    """
    return [
        agno_function(spec, executor=executor, ctx=ctx)
        for spec in exportable(registry, TARGET, executor, ctx)
    ]
