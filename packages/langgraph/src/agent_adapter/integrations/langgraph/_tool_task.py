"""Running one tool over many items, with `Send`."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig, ensure_config
from langgraph.types import Send

from agent_adapter import ToolContext, ToolResult, ToolSpec
from agent_adapter.authoring import checks_types
from agent_adapter.errors import ToolUsageError
from agent_adapter.integrations.base import ExportedTool, ToolRunner, model_visible_error

from ._calls import run_call, run_call_sync
from ._execution import TARGET, bind_context, current_task, field_of


class ToolTask(Runnable[Any, dict[str, Any]]):
    """A target of `Send`, whose argument is the tool's arguments; it writes `{into: value}`.

    A call that fails or is denied writes `{"error": {"kind", "message"}}` as its value, since
    raising would cancel the tasks beside it.

    Args:
        spec: The tool.
        runner: Runs the calls; None is the default executor.
        into: The field of the state that gets the value.
        ctx: The run and the caller of every call; by default, the current context or the
            framework's.
    """

    def __init__(
        self,
        spec: ToolSpec,
        runner: ToolRunner | None,
        into: str,
        *,
        ctx: ToolContext | None = None,
    ) -> None:
        self._tool = ExportedTool(spec, TARGET, executor=runner, ctx=ctx)
        self.name, self._into = spec.name, into

    def invoke(
        self, input: Any, config: RunnableConfig | None = None, **kwargs: Any
    ) -> dict[str, Any]:
        return self._call_with_config(self._run, input, config)

    async def ainvoke(
        self, input: Any, config: RunnableConfig | None = None, **kwargs: Any
    ) -> dict[str, Any]:
        return await self._acall_with_config(self._arun, input, config)

    def _run(self, arguments: Any) -> dict[str, Any]:
        return self._update(run_call_sync(self._tool, arguments, _native(), current_task()))

    async def _arun(self, arguments: Any) -> dict[str, Any]:
        return self._update(await run_call(self._tool, arguments, _native(), current_task()))

    def _update(self, result: ToolResult) -> dict[str, Any]:
        error = result.exception
        return {self._into: result.value if error is None else model_visible_error(error)}


def _native() -> ToolContext:
    native = bind_context(ensure_config())
    if task := current_task():
        native.call_id = "call_" + hashlib.sha256(task.encode()).hexdigest()[:32]
    return native


@checks_types
def tool_task(
    spec: ToolSpec, *, executor: ToolRunner | None = None, into: str, ctx: ToolContext | None = None
) -> ToolTask:
    """A node that runs `spec` for each `Send(node, arguments)`, and writes to the field `into`.

    Args:
        spec: The tool.
        executor: Runs the calls; by default, the default executor.
        into: The field of the state that gets the value.
        ctx: The run and the caller of every call; by default, the current context or the
            framework's.
    """
    return ToolTask(spec, executor, into, ctx=ctx)


@checks_types
def fan_out(
    target: str, over: str | Callable[[Any], Iterable[Mapping[str, Any]]]
) -> Callable[[Any], list[Any]]:
    """For `add_conditional_edges`: sends each item to `target`.

    Args:
        target: The node's name.
        over: The state's field that holds the items, or a function from the state to them.
    """

    def send_each(state: Any) -> list[Any]:
        items = list(field_of(state, over) if isinstance(over, str) else over(state))
        for index, item in enumerate(items):
            if not isinstance(item, Mapping):
                raise ToolUsageError(
                    f"item {index} for {target!r} is a {type(item).__name__}, not a mapping of "
                    "arguments: pass a function as `over` that makes one for each item"
                )
        return [Send(target, dict(item)) for item in items]

    return send_each
