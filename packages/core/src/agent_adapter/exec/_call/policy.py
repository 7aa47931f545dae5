"""Stage: the policy."""

from __future__ import annotations

import inspect

from agent_adapter._control_flow import is_control_flow
from agent_adapter.errors import AdapterError, PolicyDenied
from agent_adapter.runtime._in_place import to_loop

from .._policy import NOT_ALLOWED, broken
from .call import Call, Ticket


async def admit(call: Call, ticket: Ticket) -> Ticket:
    for policy in call.route.policies:
        try:
            answer: object = policy.check(call.inv)
            if answer is not None and inspect.isawaitable(answer):
                await to_loop()
                answer = await answer
        except Exception as error:
            if isinstance(error, AdapterError) or is_control_flow(error):
                raise
            raise broken(error) from error
        if answer is not None and answer is not True:  # a refusal returned, and not raised
            raise PolicyDenied(NOT_ALLOWED, tool=call.name)
    return ticket if call.inv.bound is ticket.arguments else with_replacement(call, ticket)


def with_replacement(call: Call, ticket: Ticket) -> Ticket:
    """`ticket` with the arguments that a policy or a hook put in place of its own."""
    assert call.inv.bound is not None
    call.identity.keyed = (call.name, call.inv.bound.json)
    return ticket._replace(arguments=call.inv.bound)
