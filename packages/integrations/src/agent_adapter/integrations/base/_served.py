"""A client's call, through any runner."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from agent_adapter import Executor, ToolContext, ToolResult, ToolSpec
from agent_adapter.exec import PolicyBase
from agent_adapter.runtime import quick_id
from agent_adapter.tracing import EventType, emit, make_event

from ._protocols import ToolRunner


async def served_result(
    runner: ToolRunner, spec: ToolSpec, arguments: Mapping[str, Any], ctx: ToolContext
) -> ToolResult:
    """The call's result, which tells of any edit. A runner that is no `Executor` raises errors.

    Args:
        runner: Runs the call.
        spec: The tool.
        arguments: The arguments that the client sent.
        ctx: The run and the caller.
    """
    if isinstance(runner, Executor) and type(runner).run_spec is Executor.run_spec:
        return await runner.result_of(spec, arguments, ctx)
    return ToolResult(ctx.call_id, spec.name, "ok", await runner.run_spec(spec, arguments, ctx))


def report_unserved(runner: ToolRunner | None, name: str, ctx: ToolContext) -> None:
    """Tell the sinks, and so the audit log, of a call that a server answers with "no such tool".

    Args:
        runner: The executor; any other runner has no sinks to tell.
        name: The name that the caller sent. If a policy hides that tool, the call was denied.
        ctx: The caller.
    """
    if not isinstance(runner, Executor):
        return
    is_hidden = name in runner.registry and all(s.name != name for s in runner.visible_tools(ctx))
    status, kind = ("denied", "approval-denied") if is_hidden else ("error", "tool-not-found")
    facts: dict[str, Any] = {"status": status, "error_kind": kind, "latency_ms": 0, "attempts": 0}
    if is_hidden and (rule := _rule_that_hides(runner, runner.registry.get(name), ctx)):
        ctx = replace(ctx, call_id=ctx.call_id or quick_id("call_"))  # which joins the two events
        verdict: dict[str, Any] = {"tool": name, "rule": rule, "decision": "deny", "shadow": False}
        emit(runner.sink, make_event(EventType.POLICY_DECIDED, ctx, **verdict))
    emit(runner.sink, make_event(EventType.TOOL_ERROR, ctx, tool=name[:80], **facts))


def _rule_that_hides(executor: Executor, spec: ToolSpec, ctx: ToolContext) -> str | None:
    for policy in executor.setup.policies:
        if isinstance(policy, PolicyBase) and not policy.visible(spec, ctx):
            return policy.denial(spec, ctx).rule
    return None
