"""Pausing one call, for an approval that a policy or a hook wants. Agno's own flag is per tool."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import aclosing
from typing import Any

from agno.tools.function import FunctionCall

from agent_adapter import ToolContext
from agent_adapter.authoring.calls import shared_loop
from agent_adapter.integrations.base import ExportedTool, override

from ._arguments import as_sent
from ._runs import remember

TARGET = "agno"


def run_of(function: Any) -> Any:
    """Agno has no public way to the run of a call."""
    return function._run_context  # noqa: SLF001


def bind_context(call: FunctionCall) -> ToolContext:
    """The ids and user of an Agno run; its `RunContext` is `extras["agno"]`."""
    if (run := run_of(call.function)) is None:
        return ToolContext(call_id=call.call_id or "")
    return ToolContext(
        run_id=run.run_id,
        call_id=call.call_id or "",
        thread_id=run.session_id,
        user_id=run.user_id or "",
        extras={TARGET: run},
    )


def joined_run(function: Any, tool: ExportedTool) -> None:
    """Call it when a run's copy of a function is given that run."""
    if function.requires_confirmation:
        remember(tool, run_of(function))
    elif tool.is_screened or tool.spec.confirm is not False:
        owner = function._agent or function._team  # noqa: SLF001
        if (model := getattr(owner, "model", None)) is not None and not hasattr(model, "can_pause"):
            _let_pause(model)


def _let_pause(model: Any) -> None:
    own = type(model)

    def run_function_calls(
        self: Any, function_calls: list[FunctionCall], *args: Any, **options: Any
    ) -> Iterator[Any]:
        shared_loop.run(lambda: _mark(function_calls))
        yield from own.run_function_calls(self, function_calls, *args, **options)

    async def arun_function_calls(
        self: Any, function_calls: list[FunctionCall], *args: Any, **options: Any
    ) -> AsyncIterator[Any]:
        if not options.get("skip_pause_check"):
            await _mark(function_calls)
        async with aclosing(own.arun_function_calls(self, function_calls, *args, **options)) as run:
            async for event in run:
                yield event

    ways = {way.__name__: way for way in (run_function_calls, arun_function_calls)}
    override(model, {**ways, "can_pause": True})


async def _mark(calls: Sequence[FunctionCall]) -> None:
    for call in calls:
        tool, run = getattr(call.function, "exported", None), run_of(call.function)
        if tool is None or run is None or call.function.requires_confirmation:
            continue
        native = bind_context(call)
        if await tool.needs_approval(as_sent(call.arguments, native, run.messages), native):
            call.function = call.function.model_copy()
            call.function.requires_confirmation = True
            remember(tool, run)
