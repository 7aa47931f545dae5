"""Tools whose result comes later. The wait is a parked call, and the result is its decision."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Unpack

from agent_adapter import ApprovalDecision, Executor, Registry, ToolSpec, build_spec
from agent_adapter.approval import ApprovalStore, PreparedApproval
from agent_adapter.authoring import InnerCalls, checks_types, to_jsonable
from agent_adapter.errors import ConfigError, ToolError, ToolUsageError
from agent_adapter.runtime import call_off_loop, current_context

from ._setting import current_executor

if TYPE_CHECKING:
    from agent_adapter.authoring import ToolOptions


async def await_result(tool: str, ticket: Any, supplied: bool = False, result: Any = None) -> Any:
    """Wait for the result of a long-running tool."""
    if not supplied:
        raise ToolError(f"the wait for tool {tool!r} was ended without a result")
    return result


_WAIT = build_spec(await_result, confirm=True, idempotent=True, portable=False)


def long_running(start: Callable[..., Any] | ToolSpec, **options: Unpack[ToolOptions]) -> ToolSpec:
    """Make a tool that starts some work, and parks the agent until `supply_result` is called.

    Args:
        start: Runs once. What it returns is the `ticket` among the arguments of the pending
            request.
        **options: Those of `aa.tool`.
    """
    changes: dict[str, Any] = {**options}
    spec = (
        replace(start, **changes) if isinstance(start, ToolSpec) else build_spec(start, **options)
    )

    async def start_and_wait(**arguments: Any) -> Any:
        executor, ctx = current_executor(), current_context()
        assert ctx is not None
        for record in await _store(executor).list(run_id=ctx.run_id, owner=ctx.owner):
            request = record.request
            if request.tool == _WAIT.name and request.caller.parent_call_id == ctx.call_id:
                return await executor.run_spec(_WAIT, request.arguments, ctx)
        ticket = to_jsonable(await call_off_loop(lambda: spec.func(**arguments)))
        return await executor.run_spec(_WAIT, {"tool": spec.name, "ticket": ticket}, ctx)

    # It goes on where it parked, so an approved start is not left in doubt.
    waiting = replace(spec, func=start_and_wait, kind="agent", inner=InnerCalls())
    return replace(waiting, returns=None, output_schema=None)


@checks_types
async def supply_result(
    executor: Executor, approval_id: str, result: Any, *, decided_by: str = ""
) -> None:
    """Store the result that a long-running tool waits for; then `resume` its agent.

    Args:
        executor: The one that parked the call.
        approval_id: The id of the request for approval.
        result: What the tool is to give the model.
        decided_by: Who supplies it, for the audit log.

    Raises:
        ToolUsageError: The request waits for a decision, and not for a result.
    """
    request = (await _store(executor).get(approval_id)).request
    if request.tool != _WAIT.name:
        raise ToolUsageError(f"request {approval_id!r} waits for a decision, not for a result")
    answer = {**request.arguments, "supplied": True, "result": to_jsonable(result)}
    decision = ApprovalDecision(approved=True, edited_args=answer)
    await executor.decide(approval_id, decision, decided_by=decided_by, registry=Registry([_WAIT]))


def _store(executor: Executor) -> ApprovalStore:
    if not isinstance(executor.approval, PreparedApproval):
        raise ConfigError("a long-running tool needs an executor with approval=DeferredApproval()")
    return executor.approval.store
