"""What notifiers are told, and which notices a request owes."""

from __future__ import annotations

import math
import time
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from agent_adapter.approval import ApprovalRecord, ApprovalRequest
from agent_adapter.errors import ConfigError

NoticeKind = Literal["requested", "voted", "reminder", "escalated", "approved", "denied", "expired"]
CALLS_FOR_ACTION: tuple[NoticeKind, ...] = ("requested", "reminder", "escalated", "expired")


@dataclass(frozen=True, slots=True)
class Notice:
    """Something that happened to a request."""

    kind: NoticeKind
    """What happened."""
    id: str
    """The same each time that this notice is sent. After a crash, one can arrive twice."""
    record: ApprovalRecord
    """The request as it is now, which may be further than `kind` says."""
    groups: tuple[str, ...] = ()
    """The groups that can decide; for `escalated`, those that it now goes to as well."""
    memo: dict[str, Any] = field(default_factory=dict, repr=False)
    """JSON that the notifier keeps between the notices of one request, such as a message's id."""

    @property
    def request(self) -> ApprovalRequest:
        """The record's request."""
        return self.record.request


def owed(record: ApprovalRecord, every_s: float | None, memo: dict[str, Any]) -> Iterator[Notice]:
    """The notices that `record` calls for now, in order. Those already sent have the same ids."""
    request, waited_s = record.request, time.time() - record.request.created_at
    groups = _unique(group for rule in request.approvers for group in rule.groups)

    def notice(kind: NoticeKind, *marks: object, to: tuple[str, ...] = groups) -> Notice:
        return Notice(kind, "_".join(map(str, (record.approval_id, *marks))), record, to, memo)

    yield notice("requested")
    if record.decision is not None:
        ending: NoticeKind = "approved" if record.decision.approved else "denied"
        yield notice(ending := "expired" if record.expired else ending, ending, request.revision)
        return
    if record.votes or request.revision:
        yield notice("voted", "voted", request.revision, len(record.votes))
    if request.revision and not record.votes:  # its edit was refused, so it waits again
        yield notice("reminder", "reopened", request.revision)
    for rule in record.still_needs:
        if rule.escalate_after_s is not None and waited_s >= rule.escalate_after_s:
            yield notice(
                "escalated", "escalated", request.approvers.index(rule), to=rule.escalate_to
            )
    if every_s is not None and request.question is None and (number := int(waited_s // every_s)):
        yield notice("reminder", "reminder", number)


def next_notice_at(record: ApprovalRecord, every_s: float | None) -> float:
    """When time alone next brings a notice; infinity if it never does."""
    if record.decision is not None:
        return math.inf
    request, waited_s = record.request, time.time() - record.request.created_at
    waits = [rule.escalate_after_s or 0 for rule in record.still_needs]
    waits += [(waited_s // every_s + 1) * every_s] if every_s else []
    coming = [request.created_at + wait for wait in waits if wait > waited_s]
    return min([*coming, request.expires_at or math.inf])


def checked_kinds(kinds: Collection[NoticeKind]) -> frozenset[str]:
    """Check a notifier's `on=`, and return it as a set.

    Args:
        kinds: The kinds of notice to send.

    Raises:
        ConfigError: One of them is unknown.
    """
    known, given = get_args(NoticeKind), frozenset([kinds] if isinstance(kinds, str) else kinds)
    if unknown := sorted(map(repr, given - {*known})):
        raise ConfigError(f"on= takes some of {', '.join(known)}, got {', '.join(unknown)}")
    return given


def _unique(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(names))
