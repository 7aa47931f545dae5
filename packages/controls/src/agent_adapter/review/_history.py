"""Earlier decisions on requests like this one."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from agent_adapter.approval import ApprovalDecision, ApprovalRecord, ApprovalRequest
from agent_adapter.authoring import Record, checks_types, require_amount, require_count


class SimilarDecision(Record):
    """One earlier decision on a similar call."""

    approval_id: str
    """The id of the request for approval."""
    approved: bool
    """Whether it was approved."""
    edited: bool = False
    """Whether the reviewer changed its arguments."""
    decided_by: str = ""
    """Who decided."""
    decided_at: float = 0.0
    """When, in seconds since 1970."""
    similarity: float
    """How alike the two calls are, from 0 to 1."""
    matched: tuple[str, ...] = ()
    """The names of the equal arguments. `a.*` means that some inside `a` are equal."""


class ApprovalContext(Record):
    """How similar requests were decided. It holds no argument values."""

    tool: str
    """The tool's name."""
    similar: int = 0
    """How many earlier requests were similar."""
    approved: int = 0
    """How many of those were approved."""
    denied: int = 0
    """How many were denied."""
    deciders: tuple[str, ...] = ()
    """Who decided them."""
    last_decided_at: float | None = None
    """When the latest was decided, in seconds since 1970."""
    examples: tuple[SimilarDecision, ...] = ()
    """The closest of them."""


@checks_types
def approval_context(
    request: ApprovalRequest,
    records: Iterable[ApprovalRecord],
    *,
    min_similarity: float = 0.5,
    shown: int = 5,
) -> ApprovalContext:
    """The decisions in `records` on the same tool with similar arguments, the closest first.

    Similarity is the mean over all fields: 1 for equal values, the ratio of two numbers, and
    otherwise 0. Secret arguments play no part.

    Args:
        request: The call that waits.
        records: Earlier requests, as an approval store lists them.
        min_similarity: How alike a call must be to count, from 0 to 1.
        shown: How many examples to give.
    """
    require_amount("min_similarity", min_similarity, allow_zero=True)
    require_count("shown", shown, minimum=0)
    ours, found = _fields(request), []
    for record, decision in decisions_in(records):
        earlier = record.request
        if (earlier.tool, earlier.kind) != (request.tool, request.kind):
            continue
        theirs = _fields(earlier)
        scores = {path: _likeness(ours[path], theirs[path]) for path in ours.keys() & theirs.keys()}
        paths = len(ours.keys() | theirs.keys())
        similarity = sum(scores.values()) / paths if paths else 1.0
        if similarity >= min_similarity and earlier.approval_id != request.approval_id:
            # Keys inside an argument can be users' data, so they are not named.
            equal = {p[0] + ".*" * (len(p) > 1) for p, score in scores.items() if score == 1}
            found.append(
                SimilarDecision(
                    approval_id=earlier.approval_id,
                    approved=decision.approved,
                    edited=was_edited(record),
                    decided_by=decision.decided_by,
                    decided_at=decision.decided_at,
                    similarity=round(similarity, 4),
                    matched=tuple(sorted(equal)),
                )
            )
    found.sort(key=lambda like: (like.similarity, like.decided_at), reverse=True)
    approved = sum(like.approved for like in found)
    return ApprovalContext(
        tool=request.tool,
        similar=len(found),
        approved=approved,
        denied=len(found) - approved,
        deciders=tuple(sorted({like.decided_by for like in found} - {""})),
        last_decided_at=max((like.decided_at for like in found), default=None),
        examples=tuple(found[:shown]),
    )


def decisions_in(
    records: Iterable[ApprovalRecord],
) -> Iterator[tuple[ApprovalRecord, ApprovalDecision]]:
    """Each record that a person decided, once."""
    for record in {record.approval_id: record for record in records}.values():
        if record.decision is not None and not (record.expired or record.decision.grant_id):
            yield record, record.decision


def was_edited(record: ApprovalRecord) -> bool:
    edits = None if record.decision is None else record.decision.edited_args
    request = record.request
    return edits not in (None, request.arguments, request.masked(request.arguments))


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def is_same(first: Any, second: Any) -> bool:
    return bool(first == second) and isinstance(first, bool) == isinstance(second, bool)


def _fields(request: ApprovalRequest) -> dict[tuple[str, ...], Any]:
    fields: dict[tuple[str, ...], Any] = {}
    pending: list[tuple[tuple[str, ...], Any]] = [((), request.shown_arguments)]
    for path, value in pending:
        if isinstance(value, dict):
            pending += [((*path, k), v) for k, v in value.items() if not request.hides(k)]
        else:
            fields[path] = value
    return fields


def _likeness(first: Any, second: Any) -> float:
    if is_same(first, second):
        return 1.0
    if is_number(first) and is_number(second) and (first > 0) == (second > 0):
        return float(min(abs(first), abs(second)) / max(abs(first), abs(second)))
    return 0.0
