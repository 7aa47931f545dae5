"""The call path. Every tool call, from any surface, is admitted, run and recorded here."""

from __future__ import annotations

from collections.abc import Awaitable

from agent_adapter._context import ToolContext
from agent_adapter._results import ToolResult
from agent_adapter.runtime._current import CURRENT
from agent_adapter.runtime._in_place import is_in_place, to_loop

from .._setup import Setup
from . import attempts, hooks, resolve, results, telemetry
from .call import Ask, Call, Outcome, Ticket
from .routes import Stages, stage

# Each name is a file in this folder. A tool gets the stages that it needs, in this order.
ADMIT: Stages = (
    ("recall", lambda route: route.is_on_record),  # read the run's state and the call's record
    ("validate", lambda route: True),  # may this caller see the tool; are the arguments valid
    ("replay", lambda route: route.is_on_record),  # a call that has a past gets what became of it
    ("pause", lambda route: route.is_shared),  # an operator may have stopped it
    ("policy", lambda route: bool(route.policies)),
    ("limits", lambda route: route.in_run or route.is_counted),  # max_calls and once_per_run
    ("hooks", lambda route: route.is_hooked),  # before_tool
    ("trust", lambda route: route.spec.writes),  # a write after untrusted content needs approval
    ("approval", lambda route: route.may_ask or route.is_on_record),
    ("places", lambda route: route.in_run and not route.is_external),  # the concurrency caps
    ("pause", lambda route: route.is_shared),  # again, since it may have waited long
    ("journal", lambda route: route.is_journalled),  # a flow or a durable loop notes the start
    ("start", lambda route: route.may_ask or route.is_on_record or route.is_marking),  # one commit
    ("audit", lambda route: route.is_audited),  # all of that is in the log before the effect
)


async def perform(setup: Setup, ask: Ask, ctx: ToolContext | None) -> ToolResult:
    """The outcome of a call. Only a cancellation or a framework's control flow is raised.

    Args:
        setup: The executor's `setup`.
        ask: The call.
        ctx: The run and the caller.
    """
    call = resolve.begin(setup, ask, ctx, ADMIT)
    token = CURRENT.set(call.ctx)
    try:
        ticket = await admit(call)
        try:
            outcome = ticket.outcome or await run(call, ticket)
        finally:
            for place in ticket.places:
                place.release()
        return await record(call, ticket, outcome)
    finally:
        CURRENT.reset(token)
        call.identity.end()
        resolve.leave(call)


async def admit(call: Call) -> Ticket:
    """Take the call through its stages, until one gives it an outcome or all have passed it."""
    ticket, is_here = _BLANK, is_in_place()  # a sync caller's call starts in the caller's thread
    try:
        if is_here and call.route.needs_loop:
            await to_loop()
        for step in call.route.admitting:
            if (passage := step(call, ticket)) is ticket:
                continue
            if not isinstance(passage, Ticket):
                if is_here:
                    await to_loop()
                passage = await passage
            ticket = passage
            if ticket.outcome is not None:
                break
    except BaseException as error:
        ticket = ticket._replace(outcome=results.ended_by(error))
    if ticket.decision is not None and ticket.outcome is not None:
        return await stage("asking").reopen_refused_edit(call, ticket)  # type: ignore[no-any-return]
    return ticket


def run(call: Call, ticket: Ticket) -> Awaitable[Outcome]:
    """The cache's value, or else the function's, under its timeout and retries."""
    if call.spec.cache_ttl is None:
        return attempts.attempt(call, ticket)
    return _run_unless_cached(call, ticket)


async def _run_unless_cached(call: Call, ticket: Ticket) -> Outcome:
    return await stage("caching").read(call, ticket) or await attempts.attempt(call, ticket)


async def record(call: Call, ticket: Ticket, outcome: Outcome) -> ToolResult:
    """Let the hooks see the outcome, store it, and tell the ledger and the sinks."""
    if call.route.is_reviewed and ticket.outcome is None:
        outcome = await hooks.review(call, ticket, outcome)  # after_tool or on_tool_error
    elif outcome.is_replayed and ticket.record is not None:
        outcome = await hooks.review_late(call, ticket, outcome)
    result = results.result_of(call, ticket, outcome)
    if call.ctx.ledger is not None:
        telemetry.charge(call, result)
    try:
        if call.route.is_on_record or ticket.decision or call.inv.ending or outcome.is_waiting:
            await to_loop()
            await stage("keep").keep(call, ticket, outcome, result)  # one commit
    finally:
        if call.sinks:
            telemetry.report(call, result)
        if call.setup.on_tool_end.steps:
            await call.setup.on_tool_end.notify(call.inv, result)
    if outcome.error is not None and results.passes_through(outcome.error):
        raise outcome.error
    return result


_BLANK = Ticket()
