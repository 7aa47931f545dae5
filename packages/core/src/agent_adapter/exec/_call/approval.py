"""Stage: get a decision for a call that needs one. The `start` stage uses it up."""

from __future__ import annotations

from agent_adapter.errors import ApprovalPending
from agent_adapter.runtime._in_place import to_loop

from .call import Call, Ticket
from .routes import stage


async def admit(call: Call, ticket: Ticket) -> Ticket:
    inv, rule = call.inv, call.spec.confirm
    if call.spec.approvers is not None:
        inv.keep_for(call.spec.approvers)
    if call.ask.resumed is not None and call.ask.resumed.is_unsaved:
        return await stage("asking").store_edit(call, ticket)  # type: ignore[no-any-return]
    if ticket.decision is None and (inv.approval_reasons or rule is not False):
        await to_loop()
        return await stage("asking").decide(call, ticket)  # type: ignore[no-any-return]
    if call.ask.behind:
        raise ApprovalPending(*call.ask.behind)
    return ticket
