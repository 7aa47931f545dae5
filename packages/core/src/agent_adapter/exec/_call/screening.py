"""The first half of admission, for a framework that must know beforehand whether to pause."""

from __future__ import annotations

from dataclasses import replace

from agent_adapter._context import ToolContext
from agent_adapter.approval import ApprovalRequest
from agent_adapter.errors import ApprovalPending
from agent_adapter.runtime._current import use_context

from .._setup import Setup
from . import approval, path, resolve, results, telemetry
from .call import Ask, Call, Outcome, Ticket
from .requests import request_for


async def screen(
    setup: Setup, ask: Ask, ctx: ToolContext, *, is_external: bool
) -> Ask | ApprovalRequest:
    """Check a call up to approval, and return the request that it needs, or else the call.

    Nothing is counted or stored, so a call that never goes on leaves nothing behind.

    Args:
        setup: The executor's `setup`.
        ask: The call.
        ctx: The run and the caller.
        is_external: Whether something else will run the function.
    """
    call = resolve.begin(setup, ask, ctx, path.ADMIT, is_external)
    steps = call.route.admitting
    half = steps.index(approval.admit) if approval.admit in steps else 0
    first = replace(call, route=replace(call.route, admitting=steps[:half]), sinks=())
    try:
        with use_context(call.ctx):
            ticket = await path.admit(first)
            error = ticket.outcome and ticket.outcome.error
            if error is not None and results.passes_through(error):
                raise error
            if call.inv.approval_reasons and not (ticket.outcome or ticket.decision):
                return await _paused(call, ticket)
    finally:
        resolve.leave(call)

    def go_on(call: Call, blank: Ticket) -> Ticket:
        if call.sinks and half and ticket.outcome is None:
            telemetry.announce(call, is_screened=True)
        return ticket

    rest = replace(call.route, admitting=(go_on, *steps[half:]))
    return replace(ask, screened=replace(call, route=rest), refusal=error)


async def _paused(call: Call, ticket: Ticket) -> ApprovalRequest:
    call.inv.keep_for(call.spec.approvers)
    request, run = request_for(call, ticket), call.ctx.run
    with run.lock:  # it may come back in a turn that is not known yet
        if run.seen and run.seen.get(call.ask.id) == call.identity.turn:
            del run.seen[call.ask.id]
    waiting = results.result_of(call, ticket, Outcome(error=ApprovalPending(request)))
    await call.setup.on_tool_end.notify(call.inv, waiting)
    return request
