"""A record as its reader gets it."""

from __future__ import annotations

from typing import Any

from agent_adapter import Principal
from agent_adapter.approval import ApprovalRecord
from agent_adapter.authoring import to_jsonable

from ._exact import legible

STATES = ("pending", "approved", "denied", "expired", "started", "ok", "error")
_SUMMARY_CHARS = 160
_VOTE = {"decided_by", "reason", "decided_at"}


def is_invoker(principal: Principal, record: ApprovalRecord) -> bool:
    """Whether `principal` made the call that `record` waits on.

    Args:
        principal: Someone who is signed in.
        record: The stored request.
    """
    return record.request.caller.principal_id == principal.id


def state_of(record: ApprovalRecord) -> str:
    """How far the call has come: one of `STATES`.

    Args:
        record: The stored request.
    """
    if record.overdue or record.expired:
        return "expired"
    if record.outcome is not None:
        return "ok" if record.outcome.error is None else "error"
    return "started" if record.in_doubt else record.status


def is_open(record: ApprovalRecord) -> bool:
    return record.decision is None and not record.overdue


def edit_of(record: ApprovalRecord) -> dict[str, Any] | None:
    """The arguments as a reviewer changed them, with secrets masked."""
    edit = record.decision.edited_args if record.decision else record.request.amended
    return None if edit is None else record.request.masked(edit)


def final_arguments(record: ApprovalRecord) -> Any:
    """What runs or has run, with secrets masked."""
    edit = edit_of(record)
    return to_jsonable(record.request.shown_arguments if edit is None else edit)


def requested_by(record: ApprovalRecord) -> str:
    return record.request.caller.principal_id or record.request.caller.user_id


def row(record: ApprovalRecord, may_decide: bool) -> dict[str, Any]:
    """What a list needs. Its size does not grow with the arguments."""
    request, decision = record.request, record.decision
    summary = legible(final_arguments(record), indent=None)[1:-1]
    summary = summary if request.question is None else request.question.text
    view: dict[str, Any] = {
        "approval_id": request.approval_id,
        "status": "denied" if record.overdue else record.status,
        "state": state_of(record),
        "kind": request.kind,
        "tool": request.tool,
        "run_id": request.run_id,
        "call_id": request.call_id,
        "requested_by": requested_by(record),
        "summary": summary[:_SUMMARY_CHARS] + "…" * (len(summary) > _SUMMARY_CHARS),
        "edited": edit_of(record) is not None,
        "hint": request.hint,
        "created_at": request.created_at,
        "expires_at": request.expires_at,
        "can_decide": may_decide and is_open(record),
        "votes": [vote.model_dump(include=_VOTE) for vote in record.votes],
        "can_settle": may_decide and record.in_doubt,
    }
    if decision is not None:
        shown = {"approved", "reason", "decided_by", "decided_at", "grant_id"}
        view["decision"] = decision.model_dump(include=shown)
    return dict(to_jsonable(view))


def whole(record: ApprovalRecord, reader: Principal, may_decide: bool) -> dict[str, Any]:
    request, outcome, view = record.request, record.outcome, row(record, may_decide)
    asked, edit = to_jsonable(request.masked(request.arguments)), to_jsonable(edit_of(record))
    # While it waits, they are what an approval would run; afterwards the decision has any edit.
    arguments = edit if edit is not None and record.decision is None else asked
    view |= {"arguments": arguments, "arguments_text": legible(arguments)}
    view |= {"revision": request.revision, "approvers": [*map(str, request.approvers)]}
    view["has_voted"] = reader.id.casefold() in (v.decided_by.casefold() for v in record.votes)
    if edit is not None and record.decision is None:
        view["original_text"] = legible(asked)
    elif edit is not None:
        view["decision"] |= {"edited_args": edit, "edited_text": legible(edit)}
    if request.question is not None:
        view["question"] = request.question.model_dump()
    if outcome is not None and outcome.settled_by:
        view["settled_by"] = outcome.settled_by
    # A reviewer learns only the state, and a question's outcome is not its call's.
    if outcome is not None and is_invoker(reader, record) and request.question is None:
        if outcome.error is None:
            view["result"] = outcome.result
        else:
            view["error"] = {"kind": outcome.error.kind, "message": outcome.error.message}
    return dict(to_jsonable(view))
