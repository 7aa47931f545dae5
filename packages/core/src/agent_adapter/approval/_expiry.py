"""A request that nobody decides in time becomes a denial."""

from __future__ import annotations

from collections.abc import Iterable

from agent_adapter.errors import ApprovalAlreadyDecided, ApprovalExpired, ApprovalNotFound
from agent_adapter.runtime._current import CURRENT
from agent_adapter.tracing import Event, EventSink, EventType, emit

from ._records import EXPIRY, ApprovalRecord, verified
from ._store import ApprovalStore


async def lapsed(
    store: ApprovalStore, record: ApprovalRecord, sink: EventSink | None = None
) -> ApprovalRecord:
    """Verify a record, deny it if it is overdue, and return it as it then stands.

    Args:
        store: Holds the record.
        record: The stored request.
        sink: Is told of an expiry; by default, the running call's sink.
    """
    if not verified(record).overdue:
        return record
    request, is_news = record.request, True
    try:
        await store.decide(record.approval_id, EXPIRY.copy_with(decided_at=request.expires_at))
    except (ApprovalExpired, ApprovalAlreadyDecided) as error:
        is_news = isinstance(error, ApprovalExpired) and not error.was_known
    if is_news:
        facts = {"tool": request.tool, "approval_id": record.approval_id}
        event = Event(EventType.APPROVAL_EXPIRED, request.run_id, request.call_id, data=facts)
        event.owner, running = request.caller.owner, CURRENT.get()
        emit(running.sink if sink is None and running is not None else sink, event)
    return verified(await store.get(record.approval_id))


async def still_pending(
    store: ApprovalStore, limit: int | None = None, sink: EventSink | None = None
) -> list[ApprovalRecord]:
    """The oldest requests that can still be decided; the overdue ones on the way are denied."""
    while True:
        records = await store.list("pending", limit=limit)
        if not (overdue := [record for record in records if record.overdue]):
            return records
        for record in overdue:
            await lapsed(store, record, sink)


async def any_is_decided(store: ApprovalStore, approval_ids: Iterable[str]) -> bool:
    """Whether a run that waits for these requests could get further.

    Args:
        store: Holds the requests.
        approval_ids: The requests that the run waits for.
    """
    for approval_id in approval_ids:
        try:
            record = await store.get(approval_id)
            if record.decision is not None or record.overdue:
                return True
        except ApprovalNotFound:  # it expired, so the run has to ask again
            return True
    return False
