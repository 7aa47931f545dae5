"""Stages: the hooks that see a call before it runs, and those that see how it went."""

from __future__ import annotations

from contextlib import suppress

from agent_adapter.errors import (
    AdapterError,
    ApprovalDenied,
    ApprovalPending,
    BudgetExceeded,
    GuardrailBlocked,
    RecoveryNeedsDecision,
    RunLimitExceeded,
    StoreUnavailable,
)
from agent_adapter.hooks._dispatch import Phase
from agent_adapter.hooks._hook import hook_name

from . import policy, telemetry
from .call import Call, Outcome, Ticket, passed
from .results import ended_by
from .routes import stage

_NEVER_RECOVERED = (
    ApprovalDenied,
    ApprovalPending,
    BudgetExceeded,
    GuardrailBlocked,
    RecoveryNeedsDecision,
    RunLimitExceeded,
    StoreUnavailable,
)


async def admit(call: Call, ticket: Ticket) -> Ticket:
    if (skip := await call.setup.before_tool.first(call.inv)) is not None:
        return ticket._replace(outcome=Outcome(skip.value))
    if call.sinks and not call.identity.is_announced:
        telemetry.announce(call, is_screened=True)
    if call.inv.bound is ticket.arguments:
        return ticket
    # The policy has not seen these arguments.
    return await passed(policy.admit(call, policy.with_replacement(call, ticket)))


async def review(call: Call, ticket: Ticket, outcome: Outcome) -> Outcome:
    """`outcome` after `on_tool_error` and `after_tool`. A value that they accept is cached."""
    setup, value, entry = call.setup, outcome.value, None
    try:
        if (error := outcome.error) is not None:
            if not isinstance(error, AdapterError) or isinstance(error, _NEVER_RECOVERED):
                return outcome
            if (recovery := await setup.on_tool_error.first(call.inv, error)) is None:
                return outcome
            value = recovery.value
        elif call.spec.cache_ttl is not None and not outcome.is_cached:
            entry = stage("caching").entry_for(call, ticket, value)
        value = await setup.after_tool.thread(call.inv, value)
        if entry is not None and call.inv.is_cacheable:
            await entry()
    except BaseException as raised:
        return outcome._replace(value=None, error=ended_by(raised).error)
    is_same = value is outcome.value and outcome.error is None
    return outcome if is_same else outcome._replace(value=value, error=None)


async def review_late(call: Call, ticket: Ticket, outcome: Outcome) -> Outcome:
    """A stored value, after the caller's hooks that were absent where the call was resumed."""
    stored = None if ticket.record is None else ticket.record.outcome
    if stored is None or not stored.unseen_by or outcome.error is not None:
        return outcome
    late = [hook for hook in call.setup.hooks if hook_name(hook) in stored.unseen_by]
    try:
        with suppress(AdapterError):  # too late to stop it, but `after_tool` may need its notes
            await Phase(late, "before_tool").first(call.inv)
        call.inv.starting = call.inv.ending = ()
        value = await Phase(late, "after_tool").thread(call.inv, outcome.value)
    except BaseException as raised:
        return outcome._replace(value=None, error=ended_by(raised).error)
    return outcome._replace(value=value)
