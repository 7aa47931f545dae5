"""Stage: get a decision for a call that needs one. The `start` stage uses it up."""

from __future__ import annotations

from agent_adapter.errors import ApprovalPending

from .call import Call, Passage, Ticket
from .routes import stage


def admit(call: Call, ticket: Ticket) -> Passage:
    spec, ask = call.spec, call.ask
    if spec.approvers is not None:
        call.inv.keep_for(spec.approvers)
    if ask.resumed is not None and ask.resumed.is_unsaved:
        return stage("asking").store_edit(call, ticket)  # type: ignore[no-any-return]
    if (call.inv.approval_reasons or spec.confirm is not False) and ticket.decision is None:
        return stage("asking").decide(call, ticket)  # type: ignore[no-any-return]
    if ask.behind:
        raise ApprovalPending(*ask.behind)
    return ticket
