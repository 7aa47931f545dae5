"""The call path. Every tool call, from any surface, goes through `run` once."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from agent_adapter._calls import ToolResult
from agent_adapter.runtime._current import CURRENT

from . import _attempts, _failures, _function, _guards, _recording, _resolve, _screening, _trust
from ._policy import enforce

if TYPE_CHECKING:
    from agent_adapter._context import ToolContext

    from ._call import Call


async def run(call: Call, ctx: ToolContext | None) -> ToolResult:
    """The outcome of `call`. Only a cancellation or a framework's control flow is raised."""
    setup = call.setup
    began = setup.clock()
    call.join_run(ctx)
    token = CURRENT.set(call.ctx)
    try:
        try:
            value = await _stages(call)
        except BaseException as error:
            result = _failures.result_of(call, error, (setup.clock() - began) * 1000)
            await _recording.record(call, result)  # 9
            if _failures.passes_through(error):
                raise
            return result
        result = ToolResult(
            call.id,
            call.name,
            "ok",
            value,
            None,
            None,
            call.attempts,
            call.cached,
            (setup.clock() - began) * 1000,
            call.replayed,
        )
        if call.consumed or call.is_journalled or setup.on_tool_end.steps:
            await _recording.record(call, result)  # 9
        elif call.sinks or call.ctx.ledger is not None:
            _recording.report(call, result)  # 9, with nothing to wait for
        return result
    finally:
        CURRENT.reset(token)
        if call.replayed:
            _trust.note_read(call.ctx.run, call.spec)
        call.ctx._call = None  # a cycle, which would keep the call's values until a collection
        if call.run_key is not None:
            setup.runs.leave(call.run_key)


async def _stages(call: Call) -> Any:
    # A stage that is not configured is skipped here, and its module is never imported.
    setup = call.setup
    _resolve.resolve(call)  # 1
    spec = call.spec
    asks = spec.confirm is not False or call.is_resume

    journal = call.ctx._journal
    if journal is not None and (stored := journal.look_up(call)) is not None:  # 2
        return stored.value
    may_have_parked = call.run_key is not None and (asks or setup.screens or spec._writes)
    if may_have_parked and (setup.deferred or call.note):
        from . import _replay

        if (stored := await _replay.look_up(call)) is not None:  # 2
            return stored.value
    if call.sinks:
        _recording.announce(call)

    if call.policies:
        inv = call.inv
        if (checking := enforce(call.policies, inv)) is not None:  # 3
            await checking
        if inv._replacement is not None:
            _screening.adopt_replacement(call)
    _guards.admit(call)  # 4
    if setup.before_tool.steps:
        inv = call.inv
        if (skip := await setup.before_tool.first(inv)) is not None:  # 5
            return skip.value
        if inv._replacement is not None:
            await _screening.adopt_hooks_arguments(call)
    if spec._writes:
        _trust.gate_write(call)

    if asks or (call._inv is not None and call._inv.approval_reasons):
        from . import _approval

        if (skip := await _approval.approve(call)) is not None:  # 6
            return skip.value

    if spec.tags:  # before it runs, for the calls that it makes with what it has read
        _trust.note_read(call.ctx.run, spec)
    if setup.hub.required:
        await setup.hub.ready()
    if call.run_key or call.decision or spec.cache_ttl or setup.on_tool_error.steps:
        return await _function.produce(call)  # 7 and 8
    value = await _attempts.attempt(call)  # 7, with no cache, cap or decision to mind
    return await setup.after_tool.thread(call.inv, value) if setup.after_tool.steps else value  # 8
