"""Finding the rules that past approvals support."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from agent_adapter.approval import ApprovalDecision, ApprovalRecord
from agent_adapter.authoring import checks_types, require_amount, require_count

from ._history import decisions_in, is_number, was_edited
from ._rules import Condition, ProposedRule, RuleEvidence, covers, without_nulls

_SAMPLE = 5
_Approvals = list[tuple[ApprovalRecord, ApprovalDecision]]


@checks_types
def propose_rules(
    records: Iterable[ApprovalRecord],
    *,
    min_count: int = 5,
    min_deciders: int = 2,
    max_denied: int = 0,
    review_days: float = 90.0,
    tools: Iterable[str] | None = None,
) -> list[ProposedRule]:
    """A rule for each tool and set of arguments, no wider than the values that were approved.

    Only a named person's unedited approval counts, and only of a call with no secret or nested
    argument. An edit counts as a denial of what was asked.

    Args:
        records: As a store's `list()` gives them.
        min_count: The fewest approvals behind a rule.
        min_deciders: The fewest different people behind it.
        max_denied: The most denials inside its bounds.
        review_days: How long it holds once accepted.
        tools: Only these; by default, all.
    """
    require_count("min_count", min_count)
    require_count("min_deciders", min_deciders)
    require_count("max_denied", max_denied, minimum=0)
    require_amount("review_days", review_days)
    wanted = None if tools is None else {tools} if isinstance(tools, str) else set(tools)
    approvals: dict[tuple[str, tuple[str, ...]], _Approvals] = defaultdict(list)
    refusals: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for record, decision in decisions_in(records):
        request = record.request
        if request.kind != "tool" or (wanted is not None and request.tool not in wanted):
            continue
        given = without_nulls(request.arguments)
        if not decision.approved or was_edited(record):
            refusals[request.tool].append(given)
        elif decision.decided_by not in ("", "auto") and not any(
            request.hides(name) or isinstance(value, dict | list) for name, value in given.items()
        ):
            approvals[request.tool, tuple(sorted(given))].append((record, decision))
    rules = []
    for (tool, fields), group in sorted(approvals.items()):
        conditions = tuple(
            _bounds(name, [record.request.arguments[name] for record, _ in group])
            for name in fields
        )
        seen = _evidence(group, [covers(conditions, refused) for refused in refusals[tool]])
        is_backed = seen.approved >= min_count and len(seen.deciders) >= min_deciders
        if is_backed and seen.denied <= max_denied:
            rules.append(
                ProposedRule(
                    tool=tool, conditions=conditions, evidence=seen, review_days=review_days
                )
            )
    return rules


def _bounds(field: str, values: list[Any]) -> Condition:
    distinct = {(isinstance(value, bool), value): value for value in values}.values()
    if len(distinct) == 1:
        return Condition(field=field, op="==", values=tuple(distinct))
    # An id between two approved ids is no more like them than any other.
    is_id = field.lower() == "id" or field.endswith(("_id", "Id", "ID"))
    if not is_id and all(map(is_number, values)):
        return Condition(field=field, op="between", values=(min(values), max(values)))
    return Condition(field=field, op="in", values=tuple(sorted(distinct, key=repr)))


def _evidence(group: _Approvals, refusals_inside: list[bool]) -> RuleEvidence:
    times = [decision.decided_at for _, decision in group]
    return RuleEvidence(
        approved=len(group),
        denied=sum(refusals_inside),
        denied_outside=len(refusals_inside) - sum(refusals_inside),
        deciders=tuple(sorted({decision.decided_by for _, decision in group})),
        first_decided_at=min(times),
        last_decided_at=max(times),
        sample=tuple(record.approval_id for record, _ in group[-_SAMPLE:]),
    )
