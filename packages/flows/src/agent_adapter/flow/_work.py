"""Carrying out a node's function, call or fan-out."""

from __future__ import annotations

import inspect
import logging
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from agent_adapter import ToolSpec
from agent_adapter.authoring import log_failure
from agent_adapter.authoring.calls import CURRENT, Ask, perform
from agent_adapter.authoring.runners import MAX_TASKS, is_passing, run_all
from agent_adapter.errors import AdapterError, FlowError, ToolTimeout
from agent_adapter.runtime import in_thread

from ._node_tools import NodeScope
from ._run import most_pressing, stops_the_run

if TYPE_CHECKING:
    from ._actions import Call, Map

_log = logging.getLogger("agent_adapter.flow")
_SKIPPED = object()


async def call_function(scope: NodeScope, function: Callable[..., Any], value: Any) -> Any:
    """The function's result; a sync one runs in a thread."""
    is_async, wants_context, _ = scope.run.shape(function)
    arguments = (value, scope.ctx) if wants_context else (value,)
    result = await (function(*arguments) if is_async else in_thread(function, *arguments))
    if not is_async and inspect.isawaitable(result):
        result = await result
    if scope.stopped:  # the function got a parked call as a result, as from a tool loop
        raise most_pressing(scope.stopped)
    return result


async def call_tool(scope: NodeScope, action: Call, state: Any) -> dict[str, Any]:
    arguments = (
        _settled(scope, scope.id, action.args, state) if callable(action.args) else action.args
    )
    value = await _run_tool(scope, f"{scope.id}.call", action.tool, arguments)
    return {} if action.into is None else {action.into: value}


def _settled(scope: NodeScope, call_id: str, make: Callable[[Any], Any], source: Any) -> Any:
    """The arguments that this call had before, if any: a new time or id would make it another."""
    journal, key = scope.run.journal, f"args:{call_id}"
    if key not in journal.memos:
        journal.remember(key, make(source))
    return journal.recall(key)


async def _run_tool(scope: NodeScope, call_id: str, tool: str | ToolSpec, arguments: Any) -> Any:
    spec = tool if isinstance(tool, ToolSpec) else None
    ask = Ask(tool if isinstance(tool, str) else tool.name, arguments, call_id, spec)
    result = await perform(scope.run.rules.executor.setup, ask, scope.ctx)
    if result.exception is not None:
        raise result.exception
    return result.value


async def fan_out(scope: NodeScope, action: Map, state: Any) -> dict[str, Any]:
    items = getattr(state, action.over)
    if not isinstance(items, list | tuple | None):
        raise FlowError(f"{action.over!r} must hold a list, got {type(items).__name__}")
    queue = enumerate(items or ())
    values: list[Any] = [_SKIPPED] * len(items or ())
    errors: dict[int, BaseException] = {}
    has_failed = False

    async def work() -> None:
        nonlocal has_failed
        for index, item in queue:
            if has_failed:
                return
            try:
                values[index] = await _do_item(scope, action, f"{scope.id}.{index}", item)
            except Exception as error:
                if action.on_error == "fail" or not _is_skippable(error):
                    errors[index], has_failed = error, has_failed or not stops_the_run(error)
                elif not isinstance(error, AdapterError):
                    log_failure(_log, f"item {index} of node {scope.node.name!r}", error)

    # Workers, not a task for each item: a long list then costs no more memory than a short one.
    limit = scope.node.concurrency or scope.run.rules.concurrency or MAX_TASKS
    for worker in await run_all([work] * min(limit, len(values)), limit):
        worker.result()
    if errors:
        raise most_pressing(errors[index] for index in sorted(errors))
    return {} if action.into is None else {action.into: [v for v in values if v is not _SKIPPED]}


def _is_skippable(error: Exception) -> bool:
    may_have_written = isinstance(error, ToolTimeout) and not error.retryable
    return not (stops_the_run(error) or is_passing(error) or may_have_written)


async def _do_item(scope: NodeScope, action: Map, item_id: str, item: Any) -> Any:
    journal = scope.run.journal
    if action.fn is not None:
        if item_id in journal.memos:
            return journal.recall(item_id)
        own = NodeScope(item_id, scope.ctx, scope.run, scope.node, scope.is_retry)
        CURRENT.set(own.ctx)
        value = await call_function(own, action.fn, item)
        journal.remember(item_id, value)
        return value
    tool = action.tool if action.tool_from is None else _part(item, action.tool_from)
    if action.args_fn is not None:
        arguments = _settled(scope, item_id, action.args_fn, item)
    elif action.tool_from is not None:
        arguments = _part(item, action.args_from, {})
    else:
        arguments = (
            item if isinstance(item, Mapping) or not hasattr(item, "model_dump") else dict(item)
        )
    assert tool is not None
    return await _run_tool(scope, item_id, tool, arguments)


def _part(item: Any, name: str, default: Any = None) -> Any:
    part = item.get(name, default) if isinstance(item, Mapping) else getattr(item, name, default)
    if part is None:
        raise FlowError(f"an item has no {name!r}")
    return part
