"""Stages: the hooks that see a call before it runs, and those that see how it went."""

from __future__ import annotations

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

from . import policy, telemetry
from .call import Call, Outcome, Ticket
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
    if call.sinks:
        telemetry.announce(call, is_screened=True)
    if call.inv.bound is ticket.arguments:
        return ticket
    return await policy.admit(call, policy.with_replacement(call, ticket))  # it has not seen these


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
