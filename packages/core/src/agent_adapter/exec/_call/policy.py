"""Stage: the policy."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from typing import NoReturn

from agent_adapter._control_flow import is_control_flow
from agent_adapter.errors import AdapterError, PolicyDenied

from .._policy import NOT_ALLOWED, ToolPolicy, broken
from .call import Call, Passage, Ticket, passed


def admit(call: Call, ticket: Ticket, unasked: Iterator[ToolPolicy] | None = None) -> Passage:
    unasked = unasked or iter(call.route.policies)
    for policy in unasked:
        try:
            answer: object = policy.check(call.inv)
        except Exception as error:
            _fail(error)
        if answer is not None:
            return _go_on_from(answer, call, ticket, unasked)
    return ticket if call.inv.bound is ticket.arguments else with_replacement(call, ticket)


async def _go_on_from(
    answer: object, call: Call, ticket: Ticket, unasked: Iterator[ToolPolicy]
) -> Ticket:
    try:
        answer = await answer if inspect.isawaitable(answer) else answer
    except Exception as error:
        _fail(error)
    if answer is not None and answer is not True:  # a refusal returned, and not raised
        raise PolicyDenied(NOT_ALLOWED, tool=call.name)
    return await passed(admit(call, ticket, unasked))


def _fail(error: Exception) -> NoReturn:
    if isinstance(error, AdapterError) or is_control_flow(error):
        raise error
    raise broken(error) from error


def with_replacement(call: Call, ticket: Ticket) -> Ticket:
    """`ticket` with the arguments that a policy or a hook put in place of its own."""
    assert call.inv.bound is not None
    call.identity.keyed = (call.name, call.inv.bound.json)
    return ticket._replace(arguments=call.inv.bound)
