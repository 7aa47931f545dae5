"""Stage: the tool exists, this caller may see it, and the arguments are valid."""

from __future__ import annotations

from agent_adapter._tools._registry import Registry

from .._policy import refusal
from . import resolve, telemetry
from .call import Call, Ticket


def admit(call: Call, ticket: Ticket) -> Ticket:
    ask, spec, identity = call.ask, call.spec, call.identity
    if spec.kind == "unknown" and spec is resolve.unknown_tool():
        _refuse_unknown(call)
    if call.route.may_be_hidden and (denial := refusal(call.route.policies, spec, call.ctx)):
        raise denial
    if ask.refusal is not None:
        raise ask.refusal
    bound = call.inv.bound = spec.bind(ask.arguments)
    identity.made, identity.keyed = bound.json, (spec.name, bound.json)
    if call.route.is_on_record:
        return ticket._replace(arguments=bound)
    if call.sinks and not (identity.is_announced or call.setup.screens_arguments):
        telemetry.announce(call)
    return Ticket(bound)


def _refuse_unknown(call: Call) -> None:
    # The error lists the known tools, and must not list the hidden ones.
    setup = call.setup
    known = setup.registry if call.ask.registry is None else call.ask.registry
    visible = (spec for spec in known if not refusal(setup.policies, spec, call.ctx))
    Registry(spec for spec in visible if spec.name != call.ask.name).get(call.ask.name)
