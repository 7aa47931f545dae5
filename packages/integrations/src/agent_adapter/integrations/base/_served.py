"""A client's call, through any runner."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from agent_adapter import Executor, ToolContext, ToolResult, ToolSpec

from ._protocols import ToolRunner


async def served_result(
    runner: ToolRunner, spec: ToolSpec, arguments: Mapping[str, Any], ctx: ToolContext
) -> ToolResult:
    """The call's result, which tells of any edit. A runner that is no `Executor` raises errors."""
    if isinstance(runner, Executor) and type(runner).run_spec is Executor.run_spec:
        return await runner.result_of(spec, arguments, ctx)
    return ToolResult(ctx.call_id, spec.name, "ok", await runner.run_spec(spec, arguments, ctx))
