"""Admitting and recording a call that something else runs, perhaps in another process."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pydantic import Field, PrivateAttr

from agent_adapter._calls import ToolCall
from agent_adapter._context import ToolContext
from agent_adapter._control_flow import is_control_flow
from agent_adapter._record import Record
from agent_adapter._results import ToolResult
from agent_adapter._tools._spec import ToolSpec
from agent_adapter.approval import ApprovalDecision, Caller
from agent_adapter.errors import AdapterError, ToolFailed, ToolTimeout, ToolUsageError
from agent_adapter.runtime._current import use_context

from .._policy import PolicyBase
from .._runs.callers import caller_of, context_for
from .._setup import Setup
from . import path, places, recall, resolve
from .call import Ask, Call, Outcome, Ticket, passed
from .results import ended_by


class Admission(Record):
    """The answer of `Executor.admit`. As JSON it can go to the process that calls `record`."""

    call: ToolCall
    """The call to run, with the arguments that passed, which a hook or a reviewer may have set."""
    run_id: str
    """The id of the run."""
    caller: Caller = Field(repr=False)
    """Who made the call."""
    decision: ApprovalDecision | None = None
    """The approval under which it runs, if it needed one."""
    approval_id: str = ""
    """The id of the request for approval."""
    admitted_at: float = 0.0
    """When it was admitted, in seconds since 1970."""
    notes: dict[str, Any] = Field(default_factory=dict, repr=False)
    """What hooks and policies need in order to end the call."""
    result: Any = Field(default=None, exclude=True)
    """The call's `ToolResult`, if it must not run: it was refused, waits, or has already run."""
    may_run: bool
    """Whether to run the call. If not, `result` is its outcome."""
    _live: list[tuple[Call, Ticket] | None] = PrivateAttr(default_factory=list[Any])

    @property
    def live(self) -> list[Any]:
        """The executor's own: the call, in the process that admitted it."""
        return self._live

    @property
    def context(self) -> ToolContext | None:
        """Until `record`, in this process: under it, the tool's own calls are inside this one."""
        return self._live[0][0].ctx if self._live and self._live[0] else None


async def admit(setup: Setup, ask: Ask, ctx: ToolContext | None) -> Admission:
    """Take a call through all that comes before its function, as `Executor.admit` does.

    Args:
        setup: The executor's `setup`.
        ask: The call.
        ctx: The run and the caller.
    """
    call = resolve.begin(setup, ask, ctx, path.ADMIT, is_external=True)
    with _inside(call):
        ticket = await path.admit(call)
        result = ticket.outcome and await path.record(call, ticket, ticket.outcome)
    arguments = {} if ticket.arguments is None else ticket.arguments.json
    admission = Admission(
        call=ToolCall(name=call.name, arguments=arguments, id=call.identity.id),
        run_id=call.ctx.run_id,
        caller=caller_of(call.ctx),
        decision=ticket.decision,
        approval_id=ticket.approval_id,
        admitted_at=time.time(),
        result=result,
        may_run=result is None,
    )
    for policy in call.route.policies if result is None else ():
        if isinstance(policy, PolicyBase):
            policy.hand_over(call.inv, admission.notes)
    admission.live.append((call, ticket))
    return admission


async def record(
    setup: Setup,
    admission: Admission,
    value: Any,
    error: BaseException | None,
    spec: ToolSpec | None,
) -> ToolResult:
    live, asked = admission.live, admission.call
    if not admission.may_run or live == [None]:
        raise ToolUsageError("this call has its result already: record only one that ran, once")
    if live and live[0] is not None:
        call, ticket = live[0]
        if call.route.in_run:
            call.setup.runs.enter((call.identity.owner, call.ctx.run_id), call.ctx.run)
    else:
        ctx = context_for(admission.caller, admission.run_id, "", None)
        ask = Ask(asked.name, asked.arguments, asked.id, spec)
        call, ticket = resolve.begin(setup, ask, ctx, path.ADMIT, is_external=True), Ticket()
        call.began -= max(time.time() - admission.admitted_at, 0)
    with _inside(call):
        if not live:
            ticket = await _ticket_of(call, admission)
        live[:] = [None]
        call.identity.end()
        return await path.record(call, ticket, _outcome(call, value, error))


async def run_admitted(admission: Admission) -> ToolResult:
    """Run and record a call that was admitted in this process, with one of our own specs.

    Args:
        admission: What `admit` gave.
    """
    (call, ticket), admission.live[0] = admission.live[0], None
    if call.route.in_run:
        call.setup.runs.enter((call.identity.owner, call.ctx.run_id), call.ctx.run)
    with _inside(call):
        try:
            ticket = await passed(places.admit(call, ticket))
            outcome = await path.run(call, ticket)
        except BaseException as error:
            outcome = ended_by(error)
        for place in ticket.places:
            place.release()
        call.identity.end()
        return await path.record(call, ticket, outcome)


async def _ticket_of(call: Call, admission: Admission) -> Ticket:
    """What admission left in the process that gave it."""
    bound = call.inv.bound = call.spec.bind(admission.call.arguments)
    call.identity.made, call.identity.is_announced = bound.json, True
    record, effect, _ = await recall.read(call.setup, call.ctx, call.identity.id)
    if (stored := record or effect) is not None and stored.outcome is not None:
        raise ToolUsageError("this call has its result already: record only one that ran, once")
    notes = dict(admission.notes)
    for policy in call.route.policies:
        if isinstance(policy, PolicyBase):
            policy.take_over(call.inv, notes)
    as_admitted = record and record.model_copy(update={"starts": record.starts - 1})
    return Ticket(
        bound,
        record=as_admitted,
        effect=None if record else effect,
        decision=admission.decision,
        approval_id=admission.approval_id,
        has_started=True,
    )


def _outcome(call: Call, value: Any, error: BaseException | None) -> Outcome:
    if error is None:
        call.inv.has_returned = True
        return Outcome(value, None, 1)
    is_cut_short = isinstance(error, ToolTimeout) or is_control_flow(error)
    if isinstance(error, Exception) and not isinstance(error, AdapterError) and not is_cut_short:
        name = type(error).__name__
        failed = ToolFailed(f"tool {call.name!r} failed ({name})", tool=call.name, cause_type=name)
        failed.__cause__, error = error, failed
    return Outcome(None, error, 1, is_cut_short=is_cut_short)


@contextmanager
def _inside(call: Call) -> Iterator[None]:
    try:
        with use_context(call.ctx):
            yield
    finally:
        resolve.leave(call)
