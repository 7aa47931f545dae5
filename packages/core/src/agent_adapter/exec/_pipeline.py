"""The call path. Every tool call, from any surface, goes through `run` once."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from agent_adapter._calls import ToolResult
from agent_adapter.runtime._current import CURRENT

from . import _failures, _function, _guards, _recording, _resolve, _screening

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
        if call.heard or call.consumed or setup.hooks or call.ctx.ledger is not None:
            await _recording.record(call, result)  # 9
        return result
    finally:
        CURRENT.reset(token)
        call.ctx._call = _resolve.Finished(call.id)
        if call.run_key is not None:
            setup.runs.leave(call.run_key)


async def _stages(call: Call) -> Any:
    # A stage that is not configured is skipped here, and its module is never imported.
    setup = call.setup
    _resolve.resolve(call)  # 1
    may_need_approval = setup.screens or call.spec.confirm is not False or call.is_resume

    if may_need_approval and (call.run_key is not None and (setup.deferred or call.note)):  # 2
        from . import _replay

        if (stored := await _replay.look_up(call)) is not None:
            return stored.value
    if call.heard:
        _recording.announce(call)

    if setup.policies:  # 3
        await _screening.apply_policy(call)
    _guards.admit(call)  # 4
    skip = await _screening.apply_hooks(call) if setup.before_tool.steps else None  # 5

    if skip is None and may_need_approval and _screening.might_ask(call):  # 6
        from . import _approval

        skip = await _approval.approve(call)
    if skip is not None:
        return skip.value

    return await _function.produce(call)  # 7 and 8
