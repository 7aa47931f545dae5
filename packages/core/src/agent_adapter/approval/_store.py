"""The store protocol, and the rules that every store applies to a record."""

from __future__ import annotations

import builtins
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Protocol, runtime_checkable

from agent_adapter._checks import require_type
from agent_adapter._context import Principal
from agent_adapter.errors import (
    ApprovalAlreadyDecided,
    ApprovalExpired,
    ApprovalNotFound,
    ApprovalStoreFull,
    RecoveryNeedsDecision,
    ToolUsageError,
)

from ._deciding import decided
from ._records import (
    EXPIRY,
    ApprovalDecision,
    ApprovalRecord,
    ApprovalRequest,
    ApprovalStatus,
    CallOutcome,
    request_digest,
    verified,
)

Change = Callable[[ApprovalRecord], ApprovalRecord | None]


@runtime_checkable
class ApprovalStore(Protocol):
    """Where deferred approvals wait. Each method is atomic; an unknown id is `ApprovalNotFound`."""

    async def create(self, request: ApprovalRequest) -> ApprovalRecord:
        """Store `request`, or return the record that its owner, run and call id already have.

        Args:
            request: The call that waits for a decision.
        """

    async def get(self, approval_id: str) -> ApprovalRecord:
        """The record with this id.

        Args:
            approval_id: The id of the request for approval.

        Raises:
            ApprovalNotFound: There is no such record.
        """

    async def find(self, run_id: str, call_id: str, *, owner: str = "") -> ApprovalRecord | None:
        """The record of one caller's call, if there is one.

        Args:
            run_id: The id of the run.
            call_id: The id of the call.
            owner: The caller, as `ToolContext.owner` names it.
        """

    async def list(
        self,
        status: ApprovalStatus | None = None,
        *,
        run_id: str | None = None,
        owner: str | None = None,
        rejoin_key: str | None = None,
        limit: int | None = None,
    ) -> builtins.list[ApprovalRecord]:
        """The oldest `limit` records that match every given filter, oldest first.

        Args:
            status: Keeps the records in this state.
            run_id: Keeps those of this run.
            owner: Keeps those of this caller.
            rejoin_key: Keeps those that an identical call could take over.
            limit: The most to return; None is all.
        """

    async def decide(self, approval_id: str, decision: ApprovalDecision) -> ApprovalRecord:
        """Store the first decision, and return the record.

        Our own stores count an approval as a vote while the request's `approvers` want more.

        Args:
            approval_id: The id of the request for approval.
            decision: The reviewer's answer.

        Raises:
            ApprovalAlreadyDecided: The request has a decision.
            ApprovalExpired: The request was overdue, and has been denied instead.
        """

    async def withdraw(self, approval_id: str, decision: ApprovalDecision) -> bool:
        """Replace an approval that is not consumed with the denial `decision`, and consume it.

        Args:
            approval_id: The id of the request for approval.
            decision: The denial.
        """

    async def consume(self, approval_id: str) -> bool:
        """Use the decision up and mark the call's start; true for exactly one caller.

        Args:
            approval_id: The id of the request for approval.
        """

    async def finish(self, approval_id: str, outcome: CallOutcome) -> ApprovalRecord:
        """Store the outcome of a call that started; the first outcome stands.

        Args:
            approval_id: The id of the request for approval.
            outcome: How the call ended.
        """

    async def in_doubt(self) -> builtins.list[ApprovalRecord]:
        """The approved calls that started and have no outcome, oldest first."""

    async def reopen(self, approval_id: str, *, starts: int) -> bool:
        """Let a call in doubt be consumed once more, if it has started exactly `starts` times.

        Args:
            approval_id: The id of the request for approval.
            starts: The record's `starts` as it was read, so that only one of several callers
                reopens it.
        """

    async def annotate(self, approval_id: str, notes: Mapping[str, Any]) -> None:
        """Merge JSON `notes` into the record's own.

        Args:
            approval_id: The id of the request for approval.
            notes: JSON data. It replaces the keys that it has.
        """

    async def purge(self, *, before: float | None = None, owner: str | None = None) -> int:
        """Delete the finished records that match every given filter, and count them.

        A call that comes back after that needs a new decision.

        Args:
            before: Takes those that had finished by this time, in seconds since 1970.
            owner: Takes those of this caller.
        """


class RecordStore(ABC):
    """The state changes of `ApprovalStore`, over one atomic read-and-write."""

    @abstractmethod
    async def _update(self, approval_id: str, change: Change) -> tuple[ApprovalRecord, bool]:
        """Atomically replace a record with `change(record)` unless that is None.

        Returns the record as it now is, and whether it changed.
        """

    async def decide(self, approval_id: str, decision: ApprovalDecision) -> ApprovalRecord:
        decision = as_decision(decision)

        def change(record: ApprovalRecord) -> ApprovalRecord | None:
            if record.expired:
                return None
            if record.decision is not None:
                raise already_decided(record)
            if record.overdue:
                denial = EXPIRY.copy_with(decided_at=record.request.expires_at)
                return record.copy_with(decision=denial, status="denied")
            return decided(record, decision)

        record, is_changed = await self._update(approval_id, change)
        if record.expired:
            raise expired(record, was_known=not is_changed)
        return record

    async def withdraw(self, approval_id: str, decision: ApprovalDecision) -> bool:
        denial = as_decision(decision).copy_with(approved=False)

        def change(record: ApprovalRecord) -> ApprovalRecord | None:
            if record.status != "approved" or record.consumed:
                return None
            # Consumed, so that a resume which has already read the approval cannot use it.
            return record.copy_with(decision=denial, status="denied", consumed=True)

        return (await self._update(approval_id, change))[1]

    async def consume(self, approval_id: str) -> bool:
        return (await self._update(approval_id, consumed))[1]

    async def finish(self, approval_id: str, outcome: CallOutcome) -> ApprovalRecord:
        return (await self._update(approval_id, lambda record: finished(record, outcome)))[0]

    async def reopen(self, approval_id: str, *, starts: int) -> bool:
        def change(record: ApprovalRecord) -> ApprovalRecord | None:
            still_open = record.in_doubt and record.starts == starts
            return record.copy_with(consumed=False) if still_open else None

        return (await self._update(approval_id, change))[1]

    async def annotate(self, approval_id: str, notes: Mapping[str, Any]) -> None:
        await self._update(
            approval_id, lambda record: record.copy_with(notes={**record.notes, **notes})
        )


def consumed(record: ApprovalRecord) -> ApprovalRecord | None:
    """`record` with its decision used up; None if there is none to use."""
    if record.decision is None or record.consumed:
        return None
    return record.copy_with(consumed=True, starts=record.starts + 1, started_at=time.time())


def finished(record: ApprovalRecord, outcome: CallOutcome) -> ApprovalRecord | None:
    """`record` with its outcome; None if it has one."""
    if record.status != "approved" or not record.starts:
        raise ToolUsageError(
            f"the call of approval {record.approval_id!r} never started, so it has no outcome"
        )
    # An outcome that arrives after a reopen also takes the second start away.
    return None if record.outcome else record.copy_with(outcome=outcome, consumed=True)


async def store_decision(
    store: ApprovalStore, approval_id: str, decision: ApprovalDecision
) -> ApprovalRecord:
    """Store `decision`; the same answer given twice, as by a retried request, is no conflict.

    Args:
        store: Holds the request.
        approval_id: The id of the request for approval.
        decision: The reviewer's answer.
    """
    try:
        return await store.decide(approval_id, decision)
    except ApprovalAlreadyDecided:
        record = verified(await store.get(approval_id))
    require_same_answer(record, decision)
    return record


def require_same_answer(record: ApprovalRecord, decision: ApprovalDecision) -> None:
    """Pass a decision that repeats the stored one, and refuse any other.

    Args:
        record: The stored request.
        decision: The reviewer's answer.

    Raises:
        ApprovalAlreadyDecided: It differs from the stored one.
    """
    parts, known = {"approved", "edited_args", "answer"}, record.decision
    given = decision.model_dump(mode="json", include=parts)
    if known and decision.decided_by in [vote.decided_by for vote in known.votes]:
        edit = given["edited_args"]  # a vote is for the edit that stood, with or without naming it
        is_same = edit in (None, record.request.current_arguments, record.request.shown_arguments)
        given["edited_args"] = known.edited_args if is_same else edit
    if known is None or known.model_dump(mode="json", include=parts) != given:
        raise already_decided(record)


def in_doubt(calls: Iterable[ApprovalRequest]) -> RecoveryNeedsDecision:
    calls = list(calls)
    listed = ", ".join(f"{call.tool} ({call.approval_id or call.call_id})" for call in calls)
    return RecoveryNeedsDecision(
        f"these calls are in doubt, since they started and left no outcome: {listed}. They were "
        "not run again. Check the systems that they change; then settle each, or recover a "
        "durable run with rerun_in_doubt=True",
        calls=calls,
    )


def as_decision(answer: object, decided_by: str | Principal = "") -> ApprovalDecision:
    """A bool or a decision, as a decision with a time.

    Args:
        answer: What a port or a reviewer gave.
        decided_by: Who gave it. This replaces any name that the answer has.

    Raises:
        ToolUsageError: It is neither a bool nor a decision.
    """
    if isinstance(answer, bool):
        answer = ApprovalDecision(approved=answer)
    if not isinstance(answer, ApprovalDecision):
        # Truthiness would approve on "no", or on a coroutine that was never awaited.
        got = type(answer).__name__
        raise ToolUsageError(f"a decision is True, False or an ApprovalDecision, got {got}")
    if isinstance(decided_by, Principal):
        answer, decided_by = answer.copy_with(groups=decided_by.groups), decided_by.id
    require_type("decided_by", decided_by, str)
    return answer.copy_with(
        decided_by=decided_by or answer.decided_by, decided_at=answer.decided_at or time.time()
    )


def is_purgeable(record: ApprovalRecord, before: float | None, owner: str | None) -> bool:
    """Whether `purge` deletes `record`.

    Args:
        record: The stored request.
        before: The time by which it must have finished, if any.
        owner: The caller whose it must be, if any.
    """
    if not record.finished or owner not in (None, record.request.caller.owner):
        return False
    decided_at = record.decision.decided_at if record.decision else 0.0
    ended_at = record.outcome.finished_at if record.outcome else 0.0
    return before is None or max(decided_at, record.started_at, ended_at) < before


def new_record(request: ApprovalRequest) -> ApprovalRecord:
    """The pending record of `request`.

    Args:
        request: The call that waits for a decision.
    """
    # Through JSON first, so that the digest is that of what a later read gives.
    stored = ApprovalRequest.model_validate(request.model_dump(mode="json"))
    return ApprovalRecord(request=stored, status="pending", args_digest=request_digest(stored))


def already_decided(record: ApprovalRecord) -> ApprovalAlreadyDecided:
    approval_id = record.request.approval_id
    return ApprovalAlreadyDecided(
        f"approval {approval_id!r} is already {record.status}, and the first decision stands",
        approval_id=approval_id,
    )


def expired(record: ApprovalRecord, *, was_known: bool = True) -> ApprovalExpired:
    error = ApprovalExpired(
        f"approval {record.approval_id!r} expired undecided, so its call is denied: "
        "the caller has to make a new call",
        approval_id=record.approval_id,
    )
    error.was_known = was_known
    return error


def not_found(approval_id: str) -> ApprovalNotFound:
    """Return the error for a request that a store does not hold.

    Args:
        approval_id: The id of the request for approval.
    """
    return ApprovalNotFound(
        f"no approval has the id {approval_id!r}: it expired, or belongs to another store",
        approval_id=approval_id,
    )


def id_taken(approval_id: str) -> ToolUsageError:
    """Return the error for a new request whose id belongs to another call.

    Args:
        approval_id: The id of the request for approval.
    """
    return ToolUsageError(f"approval id {approval_id!r} belongs to another call: use a new id")


def store_full(max_records: int) -> ApprovalStoreFull:
    return ApprovalStoreFull(
        f"the approval store holds {max_records} open requests: decide, resume or settle them, "
        "or raise max_records"
    )
