"""Stage: once a run has read untrusted content, its writes need approval."""

from __future__ import annotations

from .._runs.trust import untrusted_sources
from .call import Call, Ticket


def admit(call: Call, ticket: Ticket) -> Ticket:
    if sources := untrusted_sources(call.ctx.run):
        call.inv.require_approval(
            f"this run has read untrusted content from {', '.join(map(repr, sources))}, "
            f"which may have prompted this call with {call.spec.effects} effects"
        )
    return ticket
