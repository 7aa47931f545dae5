"""What a decision does to a request that waits. Every surface's decision passes through here."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import asdict, replace

from agent_adapter._approvers import Approvers, unmet
from agent_adapter._digest import canonical_json
from agent_adapter.errors import ApprovalForbidden, ToolArgsInvalid

from ._records import ApprovalDecision, ApprovalRecord, ApprovalRequest, Vote, status_of


def decided(record: ApprovalRecord, decision: ApprovalDecision) -> ApprovalRecord | None:
    """`record` with the decision or the vote; None if this person's vote is counted already.

    Args:
        record: The stored request.
        decision: The reviewer's answer.
    """
    request, decision = record.request, decision.copy_with(votes=())
    if decision.approved:
        require_current(request, decision)
        edit = decision.model_dump(mode="json")["edited_args"]
        edit = None if edit is None else request.unmasked(edit)
        if request.question is not None:
            _require_answer(request, decision)
        elif request.approvers or decision.needs:
            return _with_vote(record, decision, edit)
    return record.copy_with(decision=decision, status=status_of(decision))


def reopened(
    record: ApprovalRecord, decision: ApprovalDecision, why: Exception
) -> ApprovalRecord | None:
    """`record` as it was first asked, since the edit in `decision` was refused; None if it ran."""
    if record.decision != decision or record.starts or record.consumed:
        return None
    request, data = record.request, dict(record.request.resume_data)
    data |= {"edits_approvers": [], "first_hint": data.get("first_hint", request.hint)}
    hint = "; ".join(filter(None, [data["first_hint"], f"an earlier edit was refused ({why})"]))
    asked = request.copy_with(
        amended=None, revision=request.revision + 1, hint=hint, resume_data=data
    )
    return record.copy_with(request=asked, status="pending", decision=None, votes=())


def require_current(request: ApprovalRequest, decision: ApprovalDecision) -> None:
    if decision.seen not in (None, request.revision):
        raise ApprovalForbidden(
            "another reviewer has edited the call since it was shown: read it, and decide again",
            approval_id=request.approval_id,
        )


def _with_vote(
    record: ApprovalRecord, decision: ApprovalDecision, edit: dict[str, object] | None
) -> ApprovalRecord | None:
    request, votes = record.request, record.votes
    given = decision.model_dump(include={"decided_by", "groups", "reason", "decided_at"})
    vote = Vote(**given, waited_s=time.time() - request.created_at)
    if request.approvers:
        _require_one_of(request.approvers, vote, request)
    if edit is not None and canonical_json(edit) != canonical_json(request.current_arguments):
        own = list(map(Approvers.of, request.resume_data.get("approvers", ())))
        added = [rule for rule in decision.needs if rule not in own]
        for rule in added:  # nobody edits a call into one that is not theirs to approve
            _require_one_of([rule], vote, request)
        data = request.resume_data | {"edits_approvers": list(map(asdict, added))}
        request = request.copy_with(amended=edit, revision=request.revision + 1, resume_data=data)
        votes = ()
    if any(earlier.decided_by.casefold() == vote.decided_by.casefold() for earlier in votes):
        return None
    record = record.copy_with(request=request, votes=(*votes, vote))
    if record.still_needs:
        return record
    final = decision.copy_with(edited_args=request.amended, votes=record.votes, needs=())
    return record.copy_with(decision=final, status="approved")


def _require_one_of(rules: Sequence[Approvers], vote: Vote, request: ApprovalRequest) -> None:
    alone = [replace(rule, count=1) for rule in rules]
    if len(unmet(alone, [vote], request.caller.names)) == len(rules):
        raise ApprovalForbidden(
            "this reviewer cannot approve the call, which still waits: it needs the approval of "
            f"{' and '.join(map(str, rules))}, by name, and never its own caller's",
            approval_id=request.approval_id,
        )


def _require_answer(request: ApprovalRequest, decision: ApprovalDecision) -> None:
    from agent_adapter.schema._validator import SchemaValidator

    assert request.question is not None
    answer = decision.model_dump(mode="json")["answer"]
    faults = SchemaValidator(request.question.answer_schema).errors(answer)
    if decision.edited_args is not None or (faults and answer is None):
        faults = [{"field": "", "message": "give it as Decision(approved=True, answer=...)"}]
    if faults:
        listed = "; ".join(": ".join(filter(None, fault.values())) for fault in faults)
        message = f"the answer does not fit the question, which still waits: {listed}"
        raise ToolArgsInvalid(message, tool=request.tool, errors=faults)
